//! The little of Protocol Buffers that Streamlit's messages need.

const NUMBER: u64 = 0;
const BYTES: u64 = 2;

/// An encoded message. A field that it lacks reads as empty, and so does all that follows a malformed field.
#[derive(Clone, Copy, Default)]
pub struct Message<'a>(pub &'a [u8]);

impl<'a> Message<'a> {
    /// Each field's number, with its content.
    pub fn fields(self) -> impl Iterator<Item = (u64, Self)> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let key = read_number(&mut rest)?;
            let length = match key & 7 {
                NUMBER => rest.iter().position(|byte| *byte < 0x80)? + 1,
                BYTES => usize::try_from(read_number(&mut rest)?).ok()?,
                1 => 8,
                5 => 4,
                _ => return None,
            };
            Some((key >> 3, Self(rest.split_off(..length)?)))
        })
    }

    pub fn find(self, field: u64) -> Option<Self> {
        self.fields().find(|(number, _)| *number == field).map(|(_, content)| content)
    }

    pub fn at(self, path: &[u64]) -> Self {
        path.iter().fold(self, |message, field| message.find(*field).unwrap_or_default())
    }

    pub fn text(self) -> String {
        String::from_utf8_lossy(self.0).into()
    }

    pub fn number(self) -> u64 {
        self.numbers().first().copied().unwrap_or(0)
    }

    pub fn numbers(mut self) -> Vec<u64> {
        std::iter::from_fn(|| read_number(&mut self.0)).collect()
    }
}

fn read_number(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().take(10).position(|byte| *byte < 0x80)? + 1;
    Some(bytes.split_off(..length)?.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
}

fn write_number(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

/// A field that holds a text or a message.
pub fn field(number: u64, content: impl AsRef<[u8]>) -> Vec<u8> {
    let content = content.as_ref();
    [&write_number(number << 3 | BYTES), &write_number(content.len() as u64), content].concat()
}

pub fn true_field(number: u64) -> Vec<u8> {
    [write_number(number << 3 | NUMBER), vec![1]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_written_is_read_and_a_cut_message_gives_nothing() {
        let long = "é".repeat(200);
        let bytes = [true_field(2), field(49, field(1, &long))].concat();
        assert_eq!(bytes[..6], [0x10, 1, 0x8a, 3, 0x93, 3]);
        assert_eq!((Message(&bytes).at(&[2]).number(), Message(&bytes).at(&[49, 1]).text()), (1, long));
        assert!(Message(&bytes[..100]).find(49).is_none());
    }
}
