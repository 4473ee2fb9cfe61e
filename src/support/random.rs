//! Random names and ids.

use rand::RngExt;

/// A random UUID, for tokens and request ids.
pub fn uuid() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// A text of random capital letters.
pub fn random_letters(length: usize) -> String {
    let mut random = rand::rng();
    (0..length)
        .map(|_| random.random_range('A'..='Z'))
        .collect()
}
