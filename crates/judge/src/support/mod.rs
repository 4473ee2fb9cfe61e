//! Text, YAML and error messages. Nothing here knows of clouds or engines.

mod place;
mod problem;
mod suggest;
pub mod template;
mod text;
pub mod yaml;

pub use self::place::Place;
pub use self::problem::{Problem, Problems, excerpt, place_in};
pub use self::suggest::nearest;
pub use self::text::{
    counted, escape_templates, has_word, kebab, leaves, members, one_line, path_argument, pattern,
    plain_text, shell_word, shortened, spoken, squashed,
};
