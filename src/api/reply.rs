//! The result of sending a call to the cloud.
//!
//! A `Reply` is a response, or the reason why there is none. Its *output* is the decoded response. What the sandbox
//! knows about a response, such as its flaws, travels in the response's HTTP extensions.

use bytes::Bytes;
use http::Response;
use serde_json::Value;

use super::error::ApiError;
use super::operation::Call;
use crate::history::{Flaw, Given, Modelled};
use crate::support::spool;
use crate::vocabulary::ErrorClass;

#[derive(Clone)]
pub enum Reply {
    Responded {
        response: Response<Bytes>,
        /// The decoded response.
        output: Result<Value, ApiError>,
    },
    /// The emulator failed on, or lacks, something that AWS has.
    Unsupported(String),
    /// No response arrived, so the call may or may not have taken effect.
    Lost(String),
    /// The guard kept the call from a real account.
    Forbidden(String),
}

/// The flaws that the sandbox's audit found in a response. Only the sandbox's responses carry an `Audit`.
#[derive(Clone, Default)]
struct Audit(Vec<Flaw>);

impl Reply {
    /// Decodes the response to a call. `call` is `None` for a request that no model names. A success has a null output
    /// if `call` is `None`, or if its body is too large to decode. Any other success that cannot be decoded is
    /// `Unsupported`.
    pub fn read(response: Response<Bytes>, call: Option<&Call>) -> Self {
        let status = response.status().as_u16();
        let decodable = || response.clone().map(|body| spool::decodable(&body));
        let output = match call.map(|call| call.operation.decode_response(&decodable())) {
            Some(Ok(output)) => output,
            Some(Err(_)) if response.body().len() > spool::LARGE => Ok(Value::Null),
            Some(Err(error)) => {
                return Self::Unsupported(format!("its answer does not fit the API: {error}"));
            }
            None if response.status().is_success() => Ok(Value::Null),
            None => Err(ApiError {
                status,
                code: status.to_string(),
                message: String::new(),
            }),
        };
        Self::Responded { response, output }
    }

    pub fn refusal(call: &Call, error: ApiError) -> Self {
        Self::Responded {
            response: call.operation.encode_error(&error),
            output: Err(error),
        }
    }

    pub fn success(call: &Call, output: Value) -> Self {
        match call.operation.encode_response(&output) {
            Ok(response) => Self::Responded {
                response,
                output: Ok(output),
            },
            Err(error) => Self::Unsupported(error.to_string()),
        }
    }

    /// Marks a response as coming from the API's model.
    pub fn marked(mut self, modelled: Modelled) -> Self {
        if let Self::Responded { response, .. } = &mut self {
            response.extensions_mut().insert(modelled);
        }
        self
    }

    pub fn modelled(&self) -> Option<&Modelled> {
        if let Self::Responded { response, .. } = self {
            response.extensions().get()
        } else {
            None
        }
    }

    /// Marks a response as the sandbox's, and adds flaws that were found in it.
    pub fn audited(mut self, flaws: impl IntoIterator<Item = Flaw>) -> Self {
        if let Self::Responded { response, .. } = &mut self {
            let Audit(found) = response.extensions_mut().get_or_insert_default::<Audit>();
            found.extend(flaws);
        }
        self
    }

    /// The flaws that the sandbox found in its response. A response that is not the sandbox's has `None`.
    pub fn audit(&self) -> Option<&[Flaw]> {
        let Self::Responded { response, .. } = self else {
            return None;
        };
        response
            .extensions()
            .get::<Audit>()
            .map(|audit| audit.0.as_slice())
    }

    /// What a caller gets if this reply is passed on to it.
    pub fn given(&self) -> Given {
        match self {
            Self::Responded {
                response,
                output: Ok(output),
            } => Given::success(response.status().as_u16(), output),
            Self::Responded {
                output: Err(error), ..
            } => Given::error(error.status, &error.code),
            Self::Unsupported(_) | Self::Lost(_) | Self::Forbidden(_) => Given::sandbox_failure(),
        }
    }

    pub fn output(&self) -> Option<&Value> {
        match self {
            Self::Responded { output, .. } => output.as_ref().ok(),
            Self::Unsupported(_) | Self::Lost(_) | Self::Forbidden(_) => None,
        }
    }

    pub fn error(&self) -> Option<&ApiError> {
        match self {
            Self::Responded { output, .. } => output.as_ref().err(),
            Self::Unsupported(_) | Self::Lost(_) | Self::Forbidden(_) => None,
        }
    }

    /// The reply in a few words: its status and any error code, or the reason why there is no response.
    pub fn summary(&self) -> String {
        match self {
            Self::Responded {
                response,
                output: Ok(_),
            } => response.status().as_str().to_owned(),
            Self::Responded {
                output: Err(error), ..
            } => format!("{} {}", error.status, error.code),
            Self::Unsupported(reason) | Self::Lost(reason) => {
                format!("the sandbox failed: {reason}")
            }
            Self::Forbidden(reason) => format!("the guard refused it: {reason}"),
        }
    }

    /// The summary, with the cloud's own message.
    pub fn explanation(&self) -> String {
        self.error().map_or_else(
            || self.summary(),
            |error| format!("{}: {}", self.summary(), error.message),
        )
    }
}

pub fn is_throttled(error: &ApiError) -> bool {
    error.class() == ErrorClass::Throttled
}

pub fn is_denied(error: &ApiError) -> bool {
    error.class() == ErrorClass::Denied
}

pub fn is_not_found(error: &ApiError) -> bool {
    error.class() == ErrorClass::NotFound
}
