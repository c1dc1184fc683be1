//! Splits a script into words. A command ends with its line, unless a backslash continues it; `#` starts a comment.

use std::str::FromStr;

use super::{Error, Result};

#[derive(Clone)]
pub struct Lines<'s> {
    rest: &'s str,
    number: usize,
}

impl<'s> Lines<'s> {
    pub fn new(text: &'s str) -> Self {
        Lines { rest: text, number: 1 }
    }

    pub fn number(&self) -> usize {
        self.number
    }

    fn next_line(&mut self) -> Option<&'s str> {
        let (line, rest) = self.rest.split_once('\n')?;
        (self.rest, self.number) = (rest, self.number + 1);
        Some(line)
    }

    /// The next word of this command.
    pub fn next_word(&mut self) -> Option<&'s str> {
        loop {
            self.rest = self.rest.trim_start_matches(|c: char| c != '\n' && (c.is_whitespace() || c == ','));
            let end = self.rest.find(|c: char| c.is_whitespace() || c == '#' || c == ',').unwrap_or(self.rest.len());
            let word;
            (word, self.rest) = self.rest.split_at(end);
            if word != "\\" {
                return Some(word).filter(|word| !word.is_empty());
            }
            self.next_line()?;
        }
    }

    /// The next word, on whichever line.
    pub fn start(&mut self) -> Option<&'s str> {
        loop {
            if let Some(word) = self.next_word() {
                return Some(word);
            }
            self.next_line()?;
        }
    }

    /// The next word of a block, or `None` at its `END`.
    pub fn next_in_block(&mut self, block: &str) -> Result<Option<&'s str>> {
        Ok(Some(self.start().ok_or_else(|| Error::new(format!("{block} has no END")))?).filter(|&word| word != "END"))
    }

    /// Checks that the command has no more words.
    pub fn finish(&mut self) -> Result<()> {
        self.next_word().map_or(Ok(()), |word| Err(make_unexpected_error(word)))
    }

    pub fn peek(&self) -> Option<&'s str> {
        self.clone().next_word()
    }

    /// Consumes `keyword` if it is the next word.
    pub fn take(&mut self, keyword: &str) -> bool {
        self.peek() == Some(keyword) && self.next_word().is_some()
    }

    pub fn keyword(&mut self, keyword: &str) -> Result<&mut Self> {
        if self.take(keyword) { Ok(self) } else { Err(self.expected(keyword)) }
    }

    fn expected(&self, what: &str) -> Error {
        Error::new(format!(
            "expected {what}, not {}",
            self.peek().map_or("the end of the line".into(), |word| format!("{word:?}"))
        ))
    }

    pub fn word(&mut self, what: &str) -> Result<&'s str> {
        self.next_word().ok_or_else(|| self.expected(what))
    }

    pub fn parse_number<T: FromStr>(&mut self, what: &str) -> Result<T> {
        let word = self.peek().unwrap_or_default();
        let hex = word.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
        let number =
            hex.map_or_else(|| word.parse(), |hex| hex.to_string().parse()).map_err(|_| self.expected(what))?;
        self.next_word();
        Ok(number)
    }

    pub fn pair<T: FromStr>(&mut self, what: &str) -> Result<[T; 2]> {
        Ok([self.parse_number(what)?, self.parse_number(what)?])
    }

    /// The number after a keyword, if the keyword comes next.
    pub fn option<T: FromStr>(&mut self, keyword: &str) -> Result<Option<T>> {
        if self.take(keyword) { self.parse_number("a number").map(Some) } else { Ok(None) }
    }

    /// The value that the next word names, in either case.
    pub fn parse_choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        let word = self.peek().unwrap_or_default();
        let names = || choices.iter().map(|choice| choice.0).collect::<Vec<_>>().join(", ");
        let found = choices.iter().find(|choice| choice.0.eq_ignore_ascii_case(word));
        let value = found.ok_or_else(|| self.expected(&format!("one of {}", names())))?.1;
        self.next_word();
        Ok(value)
    }

    pub fn parse_switch(&mut self) -> Result<bool> {
        self.parse_choice(&[("on", true), ("off", false)])
    }

    /// The lines that follow, up to one that starts with `END`.
    pub fn text_block(&mut self) -> Result<&'s str> {
        self.finish()?;
        let unended = || Error::new("the text has no END");
        self.next_line().ok_or_else(unended)?;
        let text = self.rest;
        loop {
            let length = text.len() - self.rest.len();
            if self.take("END") {
                return Ok(&text[..length]);
            }
            self.next_line().ok_or_else(unended)?;
        }
    }
}

pub fn make_unexpected_error(word: &str) -> Error {
    Error::new(format!("unexpected {word:?}"))
}
