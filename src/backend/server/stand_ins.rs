//! Puts a running server's real credentials into requests, and takes them out of responses.
//!
//! A provider has only *stand-ins*. So it cannot use the server except through the guard, and has no credential to leak.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http::{HeaderMap, HeaderValue, Response};

use crate::support::{Problem, spool};
use crate::target::{Credential, SHORTEST_DISTINCTIVE, ServerSpec};

const BASIC: &str = "Basic ";

#[derive(Clone, Default)]
pub struct StandIns(Vec<Pair>);

#[derive(Clone)]
struct Pair {
    credential: Credential,
    stand_in: String,
    real: String,
}

impl StandIns {
    /// Fails if the variable of one of the server's credentials is not set.
    pub fn of(server: &ServerSpec) -> Result<Self, Problem> {
        let mut pairs = Vec::new();
        for credential in &server.credentials {
            let variable = &credential.variable;
            let refusal = |what: &str| {
                Problem::new(format!(
                    "the target `{}` needs {variable}, which {what}",
                    server.name
                ))
                .at(server.place.clone())
                .hint(format!("set {variable} to the server's credential"))
            };
            let real = credential.real().ok_or_else(|| refusal("is not set"))?;
            if HeaderValue::try_from(&real).is_err() {
                return Err(refusal("has a line break or another control character"));
            }
            pairs.push(Pair {
                credential: credential.clone(),
                stand_in: credential.stand_in(),
                real,
            });
        }
        Ok(Self(pairs))
    }

    /// Replaces the stand-ins in the headers of a request.
    pub fn reveal_in_headers(&self, headers: &mut HeaderMap) {
        for value in headers.values_mut() {
            let Some(text) = self.carrier(value) else {
                continue;
            };
            let is_basic = text.starts_with(BASIC) && text.contains(':');
            let mut text = self.revealed(&text, str::to_owned);
            if is_basic {
                text = format!("{BASIC}{}", BASE64_STANDARD.encode(&text[BASIC.len()..]));
            }
            if let Ok(revealed) = HeaderValue::try_from(text) {
                *value = revealed;
            }
        }
    }

    /// Replaces the stand-ins in a query or a form.
    pub fn reveal_in_form(&self, form: &str) -> String {
        self.revealed(form, |real| {
            form_urlencoded::byte_serialize(real.as_bytes()).collect()
        })
    }

    /// Replaces the stand-ins in the body with which a provider signs in, which is JSON or a form.
    pub fn reveal_in_body(&self, body: &Bytes) -> Bytes {
        let Ok(text) = str::from_utf8(body) else {
            return body.clone();
        };
        if !text.trim_start().starts_with(['{', '[']) {
            return self.reveal_in_form(text).into();
        }
        let revealed = self.revealed(text, |real| {
            let quoted = serde_json::Value::from(real).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        });
        revealed.into()
    }

    /// Replaces the credentials in a response's body, as when a token is looked up.
    pub fn conceal(&self, response: &mut Response<Bytes>) {
        for pair in self
            .0
            .iter()
            .filter(|pair| pair.real.len() >= SHORTEST_DISTINCTIVE)
        {
            if let Ok(text) = str::from_utf8(&spool::decodable(response.body()))
                && text.contains(&pair.real)
            {
                *response.body_mut() = text.replace(&pair.real, &pair.stand_in).into();
                response.headers_mut().remove(CONTENT_LENGTH);
            }
        }
    }

    /// A header's value as a target would write it, if the header carries a credential.
    pub fn as_written(&self, value: &HeaderValue) -> Option<String> {
        let mut text = self.carrier(value)?;
        for pair in &self.0 {
            text = text.replace(&pair.stand_in, &pair.credential.placeholder());
        }
        Some(text)
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.0.iter().any(|pair| text.contains(&pair.stand_in))
    }

    /// The text of a header that has a stand-in, with the user and the password of basic authentication decoded.
    fn carrier(&self, value: &HeaderValue) -> Option<String> {
        let text = value.to_str().ok()?;
        if self.is_in(text) {
            return Some(text.into());
        }
        let decoded = BASE64_STANDARD.decode(text.strip_prefix(BASIC)?).ok()?;
        let decoded = String::from_utf8(decoded).ok()?;
        self.is_in(&decoded).then(|| format!("{BASIC}{decoded}"))
    }

    fn revealed(&self, text: &str, escaped: impl Fn(&str) -> String) -> String {
        let mut text = text.to_owned();
        for pair in &self.0 {
            text = text.replace(&pair.stand_in, &escaped(&pair.real));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stand_ins() -> StandIns {
        StandIns(vec![Pair {
            credential: Credential {
                variable: "A".into(),
            },
            stand_in: "stand-in".into(),
            real: "a real \"secret\"".into(),
        }])
    }

    fn revealed(value: &str) -> String {
        let mut headers = HeaderMap::new();
        headers.insert("any", value.parse().unwrap());
        stand_ins().reveal_in_headers(&mut headers);
        headers["any"].to_str().unwrap().into()
    }

    #[test]
    fn basic_authentication_gets_the_real_password_whether_or_not_it_is_encoded() {
        let real = format!("Basic {}", BASE64_STANDARD.encode("me:a real \"secret\""));
        assert_eq!(revealed("Basic me:stand-in"), real);
        assert_eq!(
            revealed(&format!("Basic {}", BASE64_STANDARD.encode("me:stand-in"))),
            real
        );
    }

    #[test]
    fn another_credential_is_left_as_it_is() {
        assert_eq!(revealed("Bearer other"), "Bearer other");
    }

    #[test]
    fn a_credential_is_escaped_as_its_body_needs() {
        let revealed = |body: &'static str| stand_ins().reveal_in_body(&body.into());
        assert_eq!(revealed("secret=stand-in"), "secret=a+real+%22secret%22");
        assert_eq!(
            revealed(r#"{"secret":"stand-in"}"#),
            r#"{"secret":"a real \"secret\""}"#
        );
    }
}
