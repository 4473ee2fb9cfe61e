//! Finds sites in the stacks that a Go program prints when it panics, or when it gets `SIGQUIT`.
//!
//! A frame is the *provider's* if its code is in the provider's repository, and not in Go or in a library. Of those, the
//! *type's own* frames are the ones whose file is named most like the resource type.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::site::Site;
use crate::support::pattern;

/// A function in a provider's module. The capture is the folder of its package, from the root of the repository.
static PROVIDER_PACKAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:^|/)terraform-provider-[\w-]+(?:/v\d+)?/((?:[\w.-]+/)*[\w-]+)\.")
});

/// The line under a function that gives its file and line.
static LOCATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\t(.+\.go):(\d+)"));

/// What Go adds to a function's name for its type parameters, and for the closures within it.
static NAME_SUFFIX: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\[\.\.\.\]|\.(func|gowrap|deferwrap)\d.*|-range\d.*|-fm$"));

/// The function in which Go's HTTP client waits for a response.
const HTTP_CLIENT: &str = "net/http.(*Transport).roundTrip";

/// The function in which a provider serves one request of the engine.
const RPC_SERVER: &str = "grpc.(*Server).processUnaryRPC";

/// The stacks of a provider's goroutines.
pub struct Goroutines(Vec<Goroutine>);

struct Goroutine {
    is_in_http_call: bool,
    is_serving_engine: bool,
    /// The provider's frames, the innermost first.
    sites: Vec<Site>,
}

struct Frame<'a> {
    /// The function with the full path of its package.
    function: &'a str,
    /// The file's path on the machine that built the provider.
    path: &'a str,
    line: u32,
}

impl Goroutines {
    /// Reads what a provider printed. Text that is no stack is ignored.
    pub fn read(output: &str) -> Self {
        let stacks = output.split("\n\n").map(frames_in).collect_vec();
        let root = stacks.iter().flatten().find_map(Frame::repository_root);
        let mut goroutines = Vec::new();
        for frames in stacks.iter().filter(|frames| !frames.is_empty()) {
            let is_in = |name: &str| frames.iter().any(|frame| frame.function.ends_with(name));
            goroutines.push(Goroutine {
                is_in_http_call: is_in(HTTP_CLIENT),
                is_serving_engine: is_in(RPC_SERVER),
                sites: frames
                    .iter()
                    .filter_map(|frame| frame.site(root?))
                    .collect(),
            });
        }
        Self(goroutines)
    }

    /// The provider's innermost frame in the goroutine that panicked.
    pub fn site_of_panic(&self) -> Option<Site> {
        self.0.first()?.sites.first().cloned()
    }

    /// The type's innermost frame on the way to the HTTP call that is in progress.
    pub fn site_of_call(&self, type_name: &str) -> Option<Site> {
        // A waiter makes its calls in a goroutine of its own, which may have no frame of the type's.
        let own = self
            .own_frames(type_name, |goroutine| goroutine.is_in_http_call)
            .or_else(|| self.own_frames(type_name, |goroutine| goroutine.is_serving_engine))?;
        own.first().copied().cloned()
    }

    /// The type's create, read, update or delete function, whichever is in progress.
    pub fn site_of_operation(&self, type_name: &str) -> Option<Site> {
        let own = self.own_frames(type_name, |goroutine| goroutine.is_serving_engine)?;
        own.last().copied().cloned()
    }

    /// The type's own frames, the innermost first, in that one of the chosen goroutines which fits the type best.
    /// Returns `None` if no file's name has a word of the type's name.
    fn own_frames(
        &self,
        type_name: &str,
        is_chosen: impl Fn(&Goroutine) -> bool,
    ) -> Option<Vec<&Site>> {
        let mut best = None;
        let mut best_likeness = 0;
        for goroutine in self.0.iter().filter(|goroutine| is_chosen(goroutine)) {
            let sites = goroutine.sites.iter();
            let own = sites.max_set_by_key(|site| likeness(&site.file, type_name));
            if let Some(site) = own.first()
                && likeness(&site.file, type_name) > best_likeness
            {
                best_likeness = likeness(&site.file, type_name);
                best = Some(own);
            }
        }
        best
    }
}

/// How many words of a type's name are in a file's path. The first word, which is the provider's name, does not count.
fn likeness(file: &str, type_name: &str) -> usize {
    let words = type_name.split('_').skip(1);
    words.filter(|word| file.contains(word)).count()
}

/// The frames of one goroutine, the innermost first. The frame that says where the goroutine was created is left out.
fn frames_in(stack: &str) -> Vec<Frame<'_>> {
    let mut frames = Vec::new();
    for (call, location) in stack.lines().tuple_windows() {
        if !call.starts_with("created by ")
            && let Some((function, _arguments)) = call.rsplit_once('(')
            && let Some(found) = LOCATION.captures(location)
            && let (_, [path, line]) = found.extract()
            && let Ok(line) = line.parse()
        {
            frames.push(Frame {
                function,
                path,
                line,
            });
        }
    }
    frames
}

impl<'a> Frame<'a> {
    /// Where the provider's repository was when it was built, if this frame's package and file show that.
    fn repository_root(&self) -> Option<&'a str> {
        let package = PROVIDER_PACKAGE.captures(self.function)?;
        let (folder, _name) = self.path.rsplit_once('/')?;
        folder.strip_suffix(&package[1])
    }

    /// The frame as a site, if the frame is the provider's.
    fn site(&self, root: &str) -> Option<Site> {
        let file = self.path.strip_prefix(root)?;
        // A build may keep its libraries inside the repository, in `vendor` or in folders that are named with a version.
        if file.starts_with("vendor/")
            || file.contains('@')
            || !PROVIDER_PACKAGE.is_match(self.function)
        {
            return None;
        }
        let function = self.function.rsplit('/').next()?;
        Some(Site {
            file: file.into(),
            line: self.line,
            function: NAME_SUFFIX.replace_all(function, "").into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = "example.com/acme/terraform-provider-acme/v2";

    /// A goroutine as Go prints it. `~` stands for the provider's module in a function, and for its folder in a file.
    fn goroutine(frames: &[(&str, &str)]) -> String {
        let mut text = "goroutine 7 [select]:\n".to_owned();
        for (function, file) in frames {
            let function = function.replace('~', MODULE);
            let file = file.replace('~', "/build/my work");
            text += &format!("{function}({{0x1, 0x2}})\n\t{file} +0x7a\n");
        }
        text + "\n"
    }

    fn in_http_call() -> String {
        goroutine(&[
            (
                "net/http.(*Transport).roundTrip",
                "/go/src/net/http/transport.go:60",
            ),
            ("~/client.(*logger).RoundTrip", "~/client/transport.go:9"),
            ("~/shop.findWidget", "~/shop/widget.go:90"),
            ("~/shop.widgetRead.func1", "~/shop/widget.go:52"),
        ])
    }

    fn serving(name: &str) -> String {
        goroutine(&[
            (
                "~/shop.widgetRead.Retry.func2",
                "~/pkg/mod/lib@v1.0.0/widget/retry.go:5",
            ),
            ("~/retry.When[...]", "~/retry/retry.go:20"),
            (
                &format!("~/shop.{name}Read"),
                &format!("~/shop/{name}.go:51"),
            ),
            (
                &format!("~/shop.(*{name}).Create.func1"),
                &format!("~/shop/{name}.go:33"),
            ),
            ("~/provider.wrap.func1", "~/provider/intercept.go:11"),
            (
                "google.golang.org/grpc.(*Server).processUnaryRPC",
                "~/vendor/grpc/server.go:1",
            ),
        ])
    }

    fn shown(site: Option<Site>) -> String {
        site.map(|site| site.to_string()).unwrap_or_default()
    }

    #[test]
    fn a_calls_site_is_the_types_innermost_frame_and_not_a_transports() {
        let stacks = Goroutines::read(&(serving("widget") + &in_http_call()));
        assert_eq!(
            shown(stacks.site_of_call("acme_widget")),
            "shop/widget.go:90 (shop.findWidget)"
        );
    }

    #[test]
    fn a_call_in_a_goroutine_with_no_frame_of_the_type_has_the_site_that_waits_for_it() {
        let stacks = Goroutines::read(&(serving("gadget") + &in_http_call()));
        assert_eq!(
            shown(stacks.site_of_call("acme_gadget")),
            "shop/gadget.go:51 (shop.gadgetRead)"
        );
    }

    #[test]
    fn an_operations_site_is_the_types_outermost_frame_whatever_else_is_at_work() {
        let stacks = Goroutines::read(&(serving("gadget") + &serving("widget")));
        assert_eq!(
            shown(stacks.site_of_operation("acme_widget")),
            "shop/widget.go:33 (shop.(*widget).Create)"
        );
    }

    #[test]
    fn a_type_that_no_file_is_named_for_has_no_site() {
        let stacks = Goroutines::read(&(serving("widget") + &in_http_call()));
        assert_eq!(stacks.site_of_call("acme_sprocket"), None);
    }

    #[test]
    fn a_panics_site_is_the_providers_innermost_frame() {
        let stacks = Goroutines::read(&format!("panic: no\n\n{}", serving("widget")));
        assert_eq!(
            shown(stacks.site_of_panic()),
            "retry/retry.go:20 (retry.When)"
        );
    }

    #[test]
    fn a_panic_outside_any_provider_has_no_site() {
        let stack = goroutine(&[("main.main", "/src/engine/main.go:3")]);
        assert_eq!(Goroutines::read(&stack).site_of_panic(), None);
    }
}
