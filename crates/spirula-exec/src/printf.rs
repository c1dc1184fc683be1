//! The formatting of `debugPrintf`: C's conversions, with `v2` to `v4` for vectors.

use spirula_ir::scalar::{Kind, half_to_float, join};

/// The most characters that a message, a width or a precision may have.
const MAX_LENGTH: usize = 1024;

/// The format string and argument types of one `debugPrintf` instruction.
#[derive(Debug)]
pub struct PrintFormat {
    pub text: String,
    /// The type of each argument's components, and its size in words.
    pub arguments: Vec<(Kind, usize)>,
}

impl PrintFormat {
    /// Formats the message of one invocation from the `words` of all arguments.
    pub fn format_message(&self, mut words: &[u32]) -> String {
        let (mut message, mut rest, mut arguments) = (String::new(), self.text.as_str(), self.arguments.iter());
        while let Some((before, after)) = rest.split_once('%').filter(|_| message.len() < MAX_LENGTH) {
            message.push_str(before);
            let end = after
                .find(|c: char| !matches!(c, '0'..='9' | '.' | '-' | '+' | '#' | ' ' | 'v' | 'l'))
                .unwrap_or(after.len());
            let (modifiers, mut tail) = (&after[..end], after[end..].chars());
            let conversion = tail.next().unwrap_or('%');
            // Some write the length after the conversion, as in `%ul`.
            rest = tail.as_str().strip_prefix('l').filter(|_| conversion == 'u').unwrap_or(tail.as_str());
            let Some(&(kind, size)) = (conversion != '%').then(|| arguments.next()).flatten() else {
                message.push('%');
                continue;
            };
            let scalars = words.split_off(..size).unwrap_or_default().chunks(kind.bits().div_ceil(32) as usize);
            let format_words = |words: &[u32]| {
                format_scalar(modifiers, conversion, kind, join([words[0], *words.get(1).unwrap_or(&0)]))
            };
            message.push_str(&scalars.map(format_words).collect::<Vec<_>>().join(", "));
        }
        message.chars().chain(rest.chars()).take(MAX_LENGTH).collect()
    }
}

fn format_scalar(modifiers: &str, conversion: char, kind: Kind, bits: u64) -> String {
    let modifiers = modifiers.split(['v', 'l']).next().unwrap_or_default();
    let (width, precision) =
        modifiers.split_once('.').map_or((modifiers, 6), |(width, digits)| (width, digits.parse().unwrap_or(0)));
    let (flags, width) = width.split_at(width.find(|c| matches!(c, '1'..='9')).unwrap_or(width.len()));
    let (width, precision) = (width.parse().unwrap_or(0).min(MAX_LENGTH), precision.min(MAX_LENGTH));
    let value = match kind.bits() {
        16 => half_to_float(bits as u32).into(),
        64 => f64::from_bits(bits),
        _ => f32::from_bits(bits as u32).into(),
    };
    let scientific = |precision: usize| {
        let text = format!("{value:.precision$e}");
        text.split_once('e')
            .map_or((text.clone(), 0), |(digits, power)| (digits.to_owned(), power.parse().unwrap_or(0)))
    };
    let trim = |digits: &str| {
        if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }.to_owned()
    };
    let shift = if kind == Kind::Bool { 0 } else { 64 - kind.bits() };
    let mut text = match conversion.to_ascii_lowercase() {
        'd' | 'i' => ((bits << shift) as i64 >> shift).to_string(),
        'u' => bits.to_string(),
        'o' => format!("{bits:o}"),
        'x' | 'p' => format!("{}{bits:x}", if flags.contains('#') || conversion == 'p' { "0x" } else { "" }),
        _ if !value.is_finite() => value.to_string().to_lowercase(),
        'f' => format!("{value:.precision$}"),
        'g' => match scientific(precision.max(1) - 1) {
            (_, power) if (-4..precision.max(1) as i32).contains(&power) => {
                trim(&format!("{value:.*}", (precision.max(1) as i32 - 1 - power) as usize))
            }
            (digits, power) => format!("{}e{power:+03}", trim(&digits)),
        },
        'a' => {
            let (bits, sign) = (value.abs().to_bits(), if value.is_sign_negative() { "-" } else { "" });
            let (integer_part, power) =
                if bits >> 52 == 0 { (0, if bits == 0 { 0 } else { -1022 }) } else { (1, (bits >> 52) as i32 - 1023) };
            format!("{sign}0x{}p{power:+}", trim(&format!("{integer_part}.{:013x}", bits << 12 >> 12)))
        }
        _ => {
            let (digits, power) = scientific(precision);
            format!("{digits}e{power:+03}")
        }
    };
    if flags.contains('+') && !text.starts_with('-') {
        text.insert(0, '+');
    }
    let padding = width.saturating_sub(text.len());
    match (flags.contains('-'), flags.contains('0')) {
        (true, _) => text.push_str(&" ".repeat(padding)),
        (_, true) => text.insert_str(usize::from(text.starts_with(['-', '+'])), &"0".repeat(padding)),
        _ => text.insert_str(0, &" ".repeat(padding)),
    }
    if conversion.is_ascii_uppercase() { text.to_uppercase() } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conversions_follow_c() {
        let (int, float) = ((Kind::Int(32), 1), (Kind::Float(32), 1));
        let arguments = vec![int, int, (Kind::Float(32), 2), float, float, float, (Kind::Int(64), 2)];
        let format = PrintFormat { text: "%04d %#x (%.1v2f) %e %g %a %lu 100%%".into(), arguments };
        let [a, b] = [1.5f32, -1024.0].map(f32::to_bits);
        let message = format.format_message(&[-7i32 as u32, 255, a, b, b, a, a, 0, 1]);
        assert_eq!(message, "-007 0xff (1.5, -1024.0) -1.024000e+03 1.5 0x1.8p+0 4294967296 100%");
    }
}
