//! A number as its decimal digits, so that none is lost to a float.

/// The number `0.DIGITS × 10^point`, where the digits have no zeros at either end.
#[derive(Clone, Copy, Debug)]
pub struct Decimal<'a> {
    pub negative: bool,
    /// The digits, in the two runs that the decimal point cut them into.
    runs: [&'a [u8]; 2],
    pub point: i32,
}

/// An exponent beyond this is cut off here.
const MAX_POINT: i64 = 1_000_000_000;
/// A number with more zeros than this before or after its digits is written with an exponent.
const MAX_ZEROS: usize = 20;

impl<'a> Decimal<'a> {
    /// `digits` must have no zeros at either end.
    pub fn new(negative: bool, digits: &'a [u8], point: i32) -> Self {
        Self {
            negative,
            runs: [digits, b""],
            point,
        }
    }

    /// Reads JSON's numbers, and what people put in quotes: `+5`, `007`, `.5`.
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let (negative, text) = split_sign(text);
        let (whole, rest) = split_digits(text);
        let (fraction, rest) = rest
            .strip_prefix(b".")
            .map_or((&[][..], rest), split_digits);
        let exponent = match rest {
            _ if whole.is_empty() && fraction.is_empty() => return None,
            [] => 0,
            [b'e' | b'E', exponent @ ..] => parse_exponent(exponent)?,
            _ => return None,
        };

        let mut runs = [without_leading_zeros(whole), fraction];
        let mut point = exponent + runs[0].len() as i64;
        if runs[0].is_empty() {
            runs = [without_leading_zeros(fraction), b""];
            point -= (fraction.len() - runs[0].len()) as i64;
        }
        runs[1] = without_trailing_zeros(runs[1]);
        if runs[1].is_empty() {
            runs[0] = without_trailing_zeros(runs[0]);
        }
        Some(match runs[0] {
            [] => Self::new(false, b"", 0),
            _ => Self {
                negative,
                runs,
                point: point.clamp(-MAX_POINT, MAX_POINT) as i32,
            },
        })
    }

    pub fn is_zero(self) -> bool {
        self.runs[0].is_empty()
    }

    /// False if the exponent was too large to keep.
    pub fn is_exact(self) -> bool {
        i64::from(self.point).abs() < MAX_POINT
    }

    pub fn digits(self) -> impl Iterator<Item = u8> {
        self.runs[0].iter().chain(self.runs[1]).copied()
    }

    pub fn len(self) -> usize {
        self.runs[0].len() + self.runs[1].len()
    }

    /// The number times `10^shift`, rounded down, if that fits.
    pub fn floor_scaled(self, shift: i32) -> Option<i64> {
        let places = usize::try_from(self.point + shift).unwrap_or(0);
        let mut digits = self.digits().chain(std::iter::repeat(b'0')).take(places);
        let whole = digits.try_fold(0i64, |sum, digit| {
            sum.checked_mul(10)?.checked_add(i64::from(digit - b'0'))
        })?;
        Some(if self.negative {
            -whole - i64::from(self.len() > places)
        } else {
            whole
        })
    }

    /// Writes the number as JSON, the same way however it was spelled.
    pub fn write(self, out: &mut Vec<u8>) {
        if self.is_zero() {
            return out.push(b'0');
        }
        if self.negative {
            out.push(b'-');
        }
        let (start, len) = (out.len(), self.len());
        let places = self.point.unsigned_abs() as usize;
        if self.point <= 0 && places <= MAX_ZEROS {
            out.extend_from_slice(b"0.");
            out.resize(out.len() + places, b'0');
            return out.extend(self.digits());
        }
        out.extend(self.digits());
        if self.point <= 0 || places > len + MAX_ZEROS {
            if len > 1 {
                out.insert(start + 1, b'.');
            }
            out.extend(format!("e{}", self.point - 1).bytes());
        } else if places < len {
            out.insert(start + places, b'.');
        } else {
            out.resize(start + places, b'0');
        }
    }
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

fn parse_exponent(text: &[u8]) -> Option<i64> {
    let (negative, text) = split_sign(text);
    let (digits @ [_, ..], []) = split_digits(text) else {
        return None;
    };
    let add = |sum: i64, digit: &u8| (sum * 10 + i64::from(digit - b'0')).min(10 * MAX_POINT);
    let size = digits.iter().fold(0, add);
    Some(if negative { -size } else { size })
}

fn without_leading_zeros(digits: &[u8]) -> &[u8] {
    &digits[digits.iter().take_while(|&&digit| digit == b'0').count()..]
}

fn without_trailing_zeros(digits: &[u8]) -> &[u8] {
    &digits[..digits
        .iter()
        .rposition(|&digit| digit != b'0')
        .map_or(0, |last| last + 1)]
}
