//! Message text with its id operands stored separately, so that each caller can choose how ids are displayed.

use std::cell::Cell;
use std::fmt::{self, Write};

/// The description of an error. `Display` writes ids as numbers, such as `%7`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    /// The text without its ids. It never quotes the module's strings.
    text: String,
    /// Each id, after the byte offset in `text` at which it appears.
    ids: Vec<(usize, u32)>,
}

impl Message {
    /// Formats `arguments`, and records each [`IdOperand`] in them.
    pub(crate) fn new(arguments: fmt::Arguments<'_>) -> Self {
        let mut writer = MessageWriter(Self::default());
        writer.write_fmt(arguments).expect("writing to a string does not fail");
        debug_assert!(!writer.0.text.contains('%'), "an id is not an IdOperand in {:?}", writer.0.text);
        writer.0
    }

    /// The ids that the message mentions, in order, with their numbers in the file.
    pub fn ids(&self) -> impl Iterator<Item = u32> {
        self.ids.iter().map(|&(_, id)| id)
    }

    /// The text, with each id written as `%` and the result of `get_name`.
    pub fn format_with_names(&self, mut get_name: impl FnMut(u32) -> String) -> String {
        let mut text = self.text.clone();
        for &(offset, id) in self.ids.iter().rev() {
            text.insert_str(offset, &format!("%{}", get_name(id)));
        }
        text
    }

    pub(crate) fn map_ids(&mut self, map_id: impl Fn(u32) -> u32) {
        self.ids.iter_mut().for_each(|(_, id)| *id = map_id(*id));
    }
}

impl From<String> for Message {
    /// A message that mentions no id.
    fn from(text: String) -> Self {
        Self { text, ids: Vec::new() }
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.format_with_names(|id| id.to_string()))
    }
}

/// An id as a format argument of a message. It must not pass through an intermediate `String`.
pub(crate) struct IdOperand(pub u32);

thread_local! {
    /// The id that is being formatted. `fmt::Formatter` gives an argument no other access to the writer.
    static CURRENT_ID: Cell<Option<u32>> = const { Cell::new(None) };
}

impl fmt::Display for IdOperand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        CURRENT_ID.set(Some(self.0));
        let result = f.write_char('%');
        CURRENT_ID.set(None);
        result
    }
}

struct MessageWriter(Message);

impl Write for MessageWriter {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        match CURRENT_ID.get() {
            Some(id) => self.0.ids.push((self.0.text.len(), id)),
            None => self.0.text.push_str(text),
        }
        Ok(())
    }
}

#[test]
fn ids_are_stored_apart_from_the_text() {
    let message = Message::new(format_args!("{} has 3 members, unlike {}", IdOperand(7), IdOperand(12)));
    assert_eq!(message.ids().collect::<Vec<_>>(), [7, 12]);
    assert_eq!(message.to_string(), "%7 has 3 members, unlike %12");
    assert_eq!(message.format_with_names(|id| format!("s{id}")), "%s7 has 3 members, unlike %s12");
}
