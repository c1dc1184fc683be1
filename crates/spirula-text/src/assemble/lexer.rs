//! Splits assembly into words, with one word of lookahead.
//!
//! A word ends at white space, `;`, `,`, `(` or `)`, unless that is quoted or follows a backslash. It never fails: an
//! unclosed string is a word that runs to the end.

#[derive(Clone, Copy, Default)]
pub(super) struct Token<'a> {
    /// Empty at the end of the text.
    pub text: &'a [u8],
    pub offset: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Byte {
    Word,
    Space,
    Comment,
    Punctuation,
    Quote,
    Backslash,
}

static BYTES: [Byte; 256] = {
    let mut table = [Byte::Word; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = match byte as u8 {
            b' ' | b'\t' | b'\n' | b'\r' | 0x0c | 0 => Byte::Space,
            b';' => Byte::Comment,
            b',' | b'(' | b')' => Byte::Punctuation,
            b'"' => Byte::Quote,
            b'\\' => Byte::Backslash,
            _ => Byte::Word,
        };
        byte += 1;
    }
    table
};

pub(super) struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
    pub current: Token<'a>,
    following: Token<'a>,
    /// The end of the last word taken.
    pub taken_to: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let mut lexer = Self { text, at: 0, current: Token::default(), following: Token::default(), taken_to: 0 };
        lexer.current = lexer.scan();
        lexer.following = lexer.scan();
        lexer
    }

    #[inline]
    pub fn take(&mut self) -> Token<'a> {
        let token = self.current;
        self.taken_to = token.offset + token.text.len();
        self.current = self.following;
        self.following = self.scan();
        token
    }

    /// Whether the current word is an operand, rather than the start of an instruction or the end of the text.
    #[inline]
    pub fn at_operand(&self) -> bool {
        match self.current.text {
            [] | [b'O', b'p', b'A'..=b'Z', ..] => false,
            [b'%', ..] => self.following.text != b"=",
            _ => true,
        }
    }

    #[inline]
    fn class(&self, at: usize) -> Option<Byte> {
        self.text.get(at).map(|&byte| BYTES[usize::from(byte)])
    }

    /// Sixteen bytes from `at`, the first in the lowest bits; near the end of the text, none.
    #[inline]
    fn window(&self, at: usize) -> Option<u128> {
        Some(u128::from_le_bytes(*self.text.get(at..)?.first_chunk()?))
    }

    /// The next word. Most follow one separator and some spaces, and are plain: those are found without a loop by
    /// bytes.
    fn scan(&mut self) -> Token<'a> {
        const ONES: u64 = u64::MAX / 255;
        // Of the bytes flagged, only the lowest is certain to be below the limit.
        let below = |bytes: u64, limit: u8| bytes.wrapping_sub(ONES * u64::from(limit)) & !bytes & ONES << 7;
        let equal = |bytes: u64, byte: u8| below(bytes ^ (ONES * u64::from(byte)), 1);
        let mut offset = self.at + 1;
        if self.class(self.at) != Some(Byte::Space) {
            return self.scan_bytes();
        }
        if self.text.get(offset) == Some(&b' ')
            && let Some(window) = self.window(offset)
        {
            offset += (window ^ u128::from_le_bytes([b' '; 16])).trailing_zeros() as usize / 8;
        }
        if self.class(offset) == Some(Byte::Word) {
            for (index, &chunk) in self.text[offset + 1..].as_chunks().0.iter().enumerate() {
                let bytes = u64::from_le_bytes(chunk);
                let special = below(bytes, b'-') | equal(bytes, b';') | equal(bytes, b'\\');
                if special != 0 {
                    let end = offset + 1 + 8 * index + special.trailing_zeros() as usize / 8;
                    if self.class(end) != Some(Byte::Space) {
                        break;
                    }
                    self.at = end;
                    return Token { text: &self.text[offset..end], offset };
                }
            }
        }
        self.scan_bytes()
    }

    #[inline(never)]
    fn scan_bytes(&mut self) -> Token<'a> {
        let mut at = self.at;
        loop {
            match self.class(at) {
                Some(Byte::Space) => at += 1,
                Some(Byte::Comment) => at += self.text[at..].iter().take_while(|&&byte| byte != b'\n').count(),
                _ => break,
            }
        }
        let (offset, mut quoted) = (at, false);
        loop {
            while self.class(at) == Some(Byte::Word) {
                at += 1;
            }
            match self.class(at) {
                Some(Byte::Quote) => quoted = !quoted,
                Some(Byte::Backslash) => at += 1,
                Some(_) if quoted => {}
                class => {
                    at += usize::from(class == Some(Byte::Punctuation) && at == offset);
                    break;
                }
            }
            at += 1;
        }
        self.at = at.min(self.text.len());
        Token { text: &self.text[offset..self.at], offset }
    }
}
