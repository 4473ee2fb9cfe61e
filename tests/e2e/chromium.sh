#!/bin/sh
# Runs Chromium with the arguments given: $CHROMIUM, one on PATH, or else Debian's, unpacked into $1 with no root.
set -eu
home=$1
shift
for browser in "${CHROMIUM:-}" chromium chromium-browser google-chrome; do
    if command -v "$browser" >/dev/null; then
        exec "$browser" "$@"
    fi
done

if [ ! -d "$home/root" ]; then
    if ! command -v apt-get >/dev/null; then
        echo "install Chromium, or name it in CHROMIUM" >&2
        exit 1
    fi
    rm -rf "$home/draft"
    mkdir -p "$home/draft/lists/partial" "$home/draft/archives/partial"
    apt="apt-get -qq -o Debug::NoLocking=1 -o APT::Sandbox::User=$(id -un)"
    $apt -o "Dir::State::Lists=$home/draft/lists" -o "Dir::Cache=$home/draft" update >&2
    $apt -o "Dir::State::Lists=$home/draft/lists" -o "Dir::Cache=$home/draft" \
        install --download-only --no-install-recommends chromium fonts-dejavu-core >&2
    for package in "$home"/draft/archives/*.deb; do
        dpkg --extract "$package" "$home/draft/root"
    done
    mv "$home/draft/root" "$home/root"
    rm -rf "$home/draft"
fi

cat >"$home/fonts.conf" <<END
<fontconfig>
  <dir>$home/root/usr/share/fonts</dir><dir>/usr/share/fonts</dir><cachedir>$home/fonts</cachedir>
  <match><edit name="family" mode="append_last"><string>DejaVu Sans</string></edit></match>
</fontconfig>
END
libraries=$(find "$home/root" -name '*.so*' -exec dirname {} + | sort -u | tr '\n' :)
LD_LIBRARY_PATH=${libraries%:} FONTCONFIG_FILE=$home/fonts.conf exec "$home/root/usr/lib/chromium/chromium" "$@"
