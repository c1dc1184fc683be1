//! The `EXPECT` command. A failure names the first offset or pixel that differs, and both values.

use std::cmp::Ordering;

use spirula_exec::{Scalar, ScalarClass};

use super::data::parse_value;
use super::lines::Lines;
use super::{Error, Result, Script};

/// How far apart two decimal floats may be and still be equal, when no tolerance is given.
const EPSILON: f64 = 1e-6;
/// The same for colours, which a script gives in 255ths: Vulkan lets a conversion round either way.
const COLOR_EPSILON: f64 = 1.001;

/// An amount, and whether it is a percentage of the expected value.
#[derive(Clone, Copy)]
struct Tolerance(f64, bool);

impl Tolerance {
    fn allows(self, actual: f64, expected: f64) -> bool {
        actual == expected || (actual - expected).abs() <= if self.1 { self.0 / 100.0 * expected.abs() } else { self.0 }
    }
}

fn parse_tolerances(lines: &mut Lines<'_>) -> Vec<Tolerance> {
    let mut found = Vec::new();
    if lines.take("TOLERANCE") {
        while let Some(Ok(amount)) = lines.peek().map(|word| word.trim_end_matches('%').parse()) {
            found.push(Tolerance(amount, lines.next_word().is_some_and(|word| word.ends_with('%'))));
        }
    }
    found
}

/// The failure message, or `None` if the expectation holds.
type CheckResult = Result<Option<String>>;

impl<'s> Script<'s, '_> {
    pub(super) fn check_expectation(&mut self, lines: &mut Lines<'s>) -> Result<()> {
        let name = lines.word("a buffer")?;
        let failure = if lines.take("IDX") {
            let x = lines.parse_number("an offset")?;
            match lines.parse_number("a row") {
                Ok(y) => self.check_pixels(name, [x, y], lines)?,
                Err(_) if lines.peek() == Some("SIZE") => self.check_pixels(name, [x, 0], lines)?,
                Err(_) => self.check_values(name, x as usize, lines)?,
            }
        } else {
            self.compare_buffers(name, lines)?
        };
        self.outcome.expectations += 1;
        let failure = failure.filter(|_| self.outcome.failures.len() < 100);
        self.outcome.failures.extend(failure.map(|why| format!("line {}: {name}{why}", lines.number())));
        Ok(())
    }

    fn check_values(&self, name: &str, start: usize, lines: &mut Lines<'s>) -> CheckResult {
        use Ordering::{Equal, Greater, Less};
        let ((data, buffer), tolerances) = (self.get_buffer(name)?, parse_tolerances(lines));
        let comparator = lines.peek().unwrap_or_default();
        let allowed: &[Option<Ordering>] = lines.parse_choice(&[
            ("EQ", &[Some(Equal)][..]),
            ("NE", &[Some(Less), Some(Greater), None]),
            ("LT", &[Some(Less)]),
            ("LE", &[Some(Less), Some(Equal)]),
            ("GT", &[Some(Greater)]),
            ("GE", &[Some(Greater), Some(Equal)]),
        ])?;
        let (first, mut failure) = (lines.word("a value")?, None);
        let words = std::iter::once(first).chain(std::iter::from_fn(|| lines.next_word()));
        for (index, (word, scalar)) in words.zip(data.ty.sequence()).enumerate() {
            let (offset, expected) = (start.saturating_add(scalar.offset), parse_value(scalar, word)?);
            let bytes = self.outcome.resources.bytes(buffer, offset..offset.saturating_add(scalar.bytes));
            let actual = Scalar { offset: 0, ..scalar }
                .read(&bytes)
                .ok_or_else(|| Error::new(format!("{name} ends before byte {offset}")))?;
            let (real, expected_value) = (scalar.to_float(actual), scalar.to_float(expected));
            let tolerance = tolerances.get(index % tolerances.len().max(1)).copied();
            let order = match scalar.class {
                _ if actual == expected
                    || tolerance.is_some_and(|tolerance| tolerance.allows(real, expected_value)) =>
                {
                    Some(Equal)
                }
                // Hexadecimal asks for exactly these bits.
                ScalarClass::Float
                    if word.starts_with("0x") && tolerance.is_none() && matches!(comparator, "EQ" | "NE") =>
                {
                    None
                }
                ScalarClass::Float if real.is_nan() && expected_value.is_nan() => Some(Equal),
                ScalarClass::Float
                    if matches!(comparator, "EQ" | "NE")
                        && tolerance.is_none()
                        && (real - expected_value).abs() <= EPSILON =>
                {
                    Some(Equal)
                }
                ScalarClass::Float => real.partial_cmp(&expected_value),
                _ => Some(scalar.to_integer(actual).cmp(&scalar.to_integer(expected))),
            };
            let undefined = self.outcome.resources.is_undefined(buffer, offset..offset + scalar.bytes);
            if failure.is_none() && (undefined || !allowed.contains(&order)) {
                let actual = if undefined { "undefined".into() } else { scalar.format(actual) };
                failure = Some(format!(" at byte {offset} (index {index}) is {actual}, expected {comparator} {word}"));
            }
        }
        Ok(failure)
    }

    fn check_pixels(&self, name: &str, [x, y]: [u32; 2], lines: &mut Lines<'s>) -> CheckResult {
        let (image, [width, height]): (_, [u32; 2]) = (self.get_image(name)?, lines.keyword("SIZE")?.pair("a size")?);
        let count = lines.parse_choice(&[("EQ_RGB", 3), ("EQ_RGBA", 4)])?;
        let expected = (0..count).map(|_| lines.parse_number("a value from 0 to 255")).collect::<Result<Vec<f64>>>()?;
        let tolerances = parse_tolerances(lines);
        if x.saturating_add(width) > image.size[0] || y.saturating_add(height) > image.size[1] {
            return Err(Error::new(format!(
                "the rectangle is not within the {}x{} pixels of {name}",
                image.size[0], image.size[1]
            )));
        }
        let (texel, mut last_good) = (usize::from(image.format.bytes()) * image.samples as usize, Vec::new());
        for row in y..y + height {
            let start = (row as usize * image.size[0] as usize + x as usize) * texel;
            let bytes = self.outcome.resources.bytes(image.buffer, start..start + width as usize * texel);
            for (column, bytes) in (x..).zip(bytes.chunks(texel.max(1))) {
                if bytes == last_good {
                    continue;
                }
                let scale = |word: u32| {
                    if image.format.is_integer() {
                        f64::from(word as i32)
                    } else {
                        255.0 * f64::from(f32::from_bits(word))
                    }
                };
                let actual = image.format.decode(bytes).map(scale);
                let agrees = |index: usize| {
                    let tolerance = tolerances.get(index % tolerances.len().max(1));
                    image.format.channels()[index].bits == 0
                        || (actual[index] - expected[index]).abs()
                            <= if image.format.is_integer() { 0.0 } else { COLOR_EPSILON }
                        || tolerance.is_some_and(|tolerance| tolerance.allows(actual[index], expected[index]))
                };
                if !(0..count).all(agrees) {
                    return Ok(Some(format!(
                        " at ({column}, {row}) is {:.1?}, expected {expected:?}",
                        &actual[..count]
                    )));
                }
                last_good = bytes.to_vec();
            }
        }
        Ok(None)
    }

    /// Compares two buffers.
    fn compare_buffers(&self, name: &str, lines: &mut Lines<'s>) -> CheckResult {
        let comparator =
            lines.parse_choice(&["EQ_BUFFER", "RMSE_BUFFER", "EQ_HISTOGRAM_EMD_BUFFER"].map(|name| (name, name)))?;
        let other = lines.word("a buffer")?;
        let limit: f64 =
            if comparator == "EQ_BUFFER" { 0.0 } else { lines.keyword("TOLERANCE")?.parse_number("a tolerance")? };
        let ((data, first), second) = (self.get_buffer(name)?, self.get_buffer(other)?.1);
        let [actual_bytes, other_bytes] = [first, second].map(|buffer| self.outcome.resources.read::<u8>(buffer));
        if actual_bytes.len() != other_bytes.len() {
            return Ok(Some(format!(" has {} bytes, but {other} has {}", actual_bytes.len(), other_bytes.len())));
        }
        let pairs = data
            .ty
            .sequence()
            .map_while(|scalar| Some((scalar, scalar.read(&actual_bytes)?, scalar.read(&other_bytes)?)));
        let distance = match comparator {
            "EQ_BUFFER" => {
                let differs = |&(_, (scalar, a, b)): &(usize, (Scalar, u64, u64))| {
                    a != b || self.outcome.resources.is_undefined(first, scalar.offset..scalar.offset + scalar.bytes)
                };
                return Ok(pairs.enumerate().find(differs).map(|(index, (scalar, a, b))| {
                    let actual = if a == b { "undefined".into() } else { scalar.format(a) };
                    format!(
                        " at byte {} (index {index}) is {actual}, but {other} has {}",
                        scalar.offset,
                        scalar.format(b)
                    )
                }));
            }
            "RMSE_BUFFER" => {
                let (sum, count) = pairs.fold((0.0, 0.0), |(sum, count), (scalar, a, b)| {
                    (sum + (scalar.to_float(a) - scalar.to_float(b)).powi(2), count + 1.0)
                });
                (sum / f64::max(count, 1.0)).sqrt()
            }
            _ if data.ty.scalars.iter().any(|scalar| scalar.bytes != 1) => {
                return Err(Error::unsupported("a histogram of channels wider than 8 bits"));
            }
            _ => {
                // For each channel, the earth mover's distance is the area between the two cumulative histograms.
                let (channels, mut surplus) = (data.ty.scalars.len(), vec![[0i64; 256]; data.ty.scalars.len()]);
                for (index, (_, a, b)) in pairs.enumerate() {
                    surplus[index % channels][a as usize] += 1;
                    surplus[index % channels][b as usize] -= 1;
                }
                let area = |bins: &[i64; 256]| {
                    bins.iter().fold((0, 0), |(carried, area), bin| (carried + bin, area + i64::abs(carried + bin))).1
                };
                surplus.iter().map(area).max().unwrap_or(0) as f64
                    / 256.0
                    / (actual_bytes.len() / data.ty.stride).max(1) as f64
            }
        };
        Ok((distance > limit || distance.is_nan())
            .then(|| format!(" is {distance} from {other}, which is more than {limit}")))
    }
}
