//! The attribute `working-tree-encoding`. It names the encoding, so nothing here guesses one.

const BOM: char = '\u{feff}';

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    Wide(Wide),
    /// `encoding_rs` follows browsers, which take this name for Windows-1252.
    Latin1,
    Legacy(&'static encoding_rs::Encoding),
}

/// UTF-16 or UTF-32.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Wide {
    unit_bytes: usize,
    is_big_endian: bool,
    has_bom: bool,
}

/// As in iconv, case and punctuation do not matter.
fn plain(name: &str) -> String {
    name.to_ascii_lowercase().replace(['-', '_'], "")
}

impl Encoding {
    pub fn is_utf8(name: &str) -> bool {
        matches!(plain(name).as_str(), "" | "utf8")
    }

    pub fn named(name: &str) -> Option<Self> {
        let plain = plain(name);
        if let Some(wide) = Wide::named(&plain) {
            return Some(Self::Wide(wide));
        }
        let label = match plain.as_str() {
            "latin1" | "iso88591" => return Some(Self::Latin1),
            "cp874" => "windows-874",
            "cp932" => "shift_jis",
            "cp936" => "gbk",
            "cp949" => "euc-kr",
            "cp950" => "big5",
            _ => name,
        };
        let legacy = encoding_rs::Encoding::for_label(label.as_bytes())?;
        let can_be_written = legacy.output_encoding() == legacy;
        can_be_written.then_some(Self::Legacy(legacy))
    }

    /// `None` if the bytes are not UTF-8, or have a character that this encoding lacks.
    pub fn encode(self, utf8: &[u8]) -> Option<Vec<u8>> {
        let text = str::from_utf8(utf8).ok()?;
        match self {
            Self::Wide(wide) => Some(wide.encode(text)),
            Self::Latin1 => text.chars().map(|one| u8::try_from(one).ok()).collect(),
            Self::Legacy(legacy) => {
                let (bytes, _, lacks_some) = legacy.encode(text);
                (!lacks_some).then(|| bytes.into_owned())
            }
        }
    }

    /// To UTF-8. `None` if the bytes are not in this encoding.
    pub fn decode(self, bytes: &[u8]) -> Option<Vec<u8>> {
        let text = match self {
            Self::Wide(wide) => wide.decode(bytes)?,
            Self::Latin1 => bytes.iter().copied().map(char::from).collect(),
            Self::Legacy(legacy) => legacy
                .decode_without_bom_handling_and_without_replacement(bytes)?
                .into_owned(),
        };
        Some(text.into_bytes())
    }
}

impl Wide {
    fn named(plain: &str) -> Option<Self> {
        let (size, order) = plain.split_at_checked("utf16".len())?;
        let unit_bytes = match size {
            "utf16" => 2,
            "utf32" => 4,
            _ => return None,
        };
        let is_known = ["", "le", "be", "lebom", "bebom"].contains(&order);
        is_known.then_some(Self {
            unit_bytes,
            is_big_endian: order.starts_with("be"),
            has_bom: order.is_empty() || order.ends_with("bom"),
        })
    }

    fn encode(self, text: &str) -> Vec<u8> {
        let mut bytes = Vec::new();
        let bom = (self.has_bom && !text.is_empty()).then_some(BOM);
        for character in bom.into_iter().chain(text.chars()) {
            if self.unit_bytes == 4 {
                self.push(character.into(), &mut bytes);
                continue;
            }
            for &mut unit in character.encode_utf16(&mut [0; 2]) {
                self.push(unit.into(), &mut bytes);
            }
        }
        bytes
    }

    fn push(self, unit: u32, bytes: &mut Vec<u8>) {
        if self.is_big_endian {
            bytes.extend(&unit.to_be_bytes()[4 - self.unit_bytes..]);
        } else {
            bytes.extend(&unit.to_le_bytes()[..self.unit_bytes]);
        }
    }

    fn decode(self, bytes: &[u8]) -> Option<String> {
        if !self.has_bom || bytes.is_empty() {
            return self.decode_units(bytes);
        }
        // The mark decides the order, whatever the name says.
        [false, true].into_iter().find_map(|is_big_endian| {
            let ordered = Self {
                is_big_endian,
                ..self
            };
            let text = ordered.decode_units(bytes)?;
            text.strip_prefix(BOM).map(String::from)
        })
    }

    fn decode_units(self, bytes: &[u8]) -> Option<String> {
        if !bytes.len().is_multiple_of(self.unit_bytes) {
            return None;
        }
        let append = |unit: u32, byte: &u8| (unit << 8) | u32::from(*byte);
        let units = bytes.chunks(self.unit_bytes).map(|unit| {
            if self.is_big_endian {
                unit.iter().fold(0, append)
            } else {
                unit.iter().rev().fold(0, append)
            }
        });
        if self.unit_bytes == 4 {
            return units.map(char::from_u32).collect();
        }
        let characters = char::decode_utf16(units.map(|unit| unit as u16));
        characters.map(Result::ok).collect()
    }
}
