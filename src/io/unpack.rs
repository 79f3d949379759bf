//! Turns bytes that may be compressed, or in another encoding, into UTF-8 text.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::GzDecoder;

use super::buffer::Buffer;

const PACKED_CHUNK_LEN: usize = 32 << 10;
const PEEK_LEN: usize = 4 << 10;
const SIGNATURES: [(&[u8], Compression); 6] = [
    (b"\x1f\x8b", Compression::Gzip),
    (b"\x28\xb5\x2f\xfd", Compression::Zstd),
    // A frame that decoders skip, as `pzstd` begins with. The low four bits are free.
    (b"\x50\x2a\x4d\x18", Compression::Zstd),
    (b"\xfd7zXZ\0", Compression::Unsupported("xz")),
    (b"BZh", Compression::Unsupported("bzip2")),
    (b"PK\x03\x04", Compression::Unsupported("zip")),
];

pub type Reader = Box<dyn Read + Send>;

/// What `--encoding` says. A byte order mark overrides it.
pub type Fallback = Option<&'static Encoding>;

#[derive(Clone, Copy)]
enum Compression {
    Gzip,
    Zstd,
    Unsupported(&'static str),
}

fn compression(start: &[u8]) -> Option<Compression> {
    // The signature of bzip2 is letters, so only the block header after it tells it from text.
    let is_text = start.starts_with(b"BZh") && start.get(4..10) != Some(b"1AY&SY");
    if let [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] = start {
        return Some(Compression::Zstd);
    }
    let found = SIGNATURES.iter().find(|(sign, _)| start.starts_with(sign));
    found.filter(|_| !is_text).map(|(_, found)| *found)
}

pub fn is_compressed(start: &[u8]) -> bool {
    compression(start).is_some()
}

/// Whether bytes that begin with `start` are their own text.
pub fn is_plain(start: &[u8], fallback: Fallback) -> bool {
    let marked = Encoding::for_bom(start).map_or(UTF_8, |(encoding, _)| encoding);
    !is_compressed(start) && fallback.is_none() && marked == UTF_8
}

/// The text in `source`. Compressed data that ends too soon is an [`ErrorKind::UnexpectedEof`].
pub fn text(source: impl Read + Send + 'static, fallback: Fallback) -> io::Result<Reader> {
    let (found, source) = peek(Box::new(source))?;
    let buffered = |source| BufReader::with_capacity(PACKED_CHUNK_LEN, source);
    let source: Reader = match found {
        None => source,
        Some(Compression::Gzip) => {
            Box::new(Named("gzip", Members(GzDecoder::new(buffered(source)))))
        }
        Some(Compression::Zstd) => {
            Box::new(Named("zstd", zstd::Decoder::with_buffer(buffered(source))?))
        }
        Some(Compression::Unsupported(name)) => {
            return Err(io::Error::other(format!(
                "it is compressed with {name}, and only gzip and zstd are read; unpack it first"
            )));
        }
    };
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder
        .encoding(fallback)
        .bom_override(true)
        .utf8_passthru(fallback.is_none());
    Ok(Box::new(decoder.build(source)))
}

pub fn skip(text: &mut Reader, len: u64) -> io::Result<()> {
    io::copy(&mut text.take(len), &mut io::sink()).map(drop)
}

/// The next `len` bytes, or all that are left. Decompressors are fastest with much room to write
/// to.
pub fn block(text: &mut Reader, len: usize) -> io::Result<Vec<u8>> {
    let (mut block, mut filled) = (vec![0; len], 0);
    while filled < len {
        match text.read(&mut block[filled..])? {
            0 => break,
            more => filled += more,
        }
    }
    block.truncate(filled);
    Ok(block)
}

/// Looks at the first bytes, and puts them back. It waits for more only while they may still become
/// a signature, so a short first line in a pipe is not held back.
fn peek(mut source: Reader) -> io::Result<(Option<Compression>, Reader)> {
    let (mut start, mut chunk) = (Vec::new(), Buffer::default());
    let is_partial =
        |sign: &[u8], start: &[u8]| sign.len() > start.len() && sign.starts_with(start);
    while SIGNATURES.iter().any(|(sign, _)| is_partial(sign, &start)) {
        chunk.read_up_to(&mut source, PEEK_LEN)?;
        if chunk.is_empty() {
            // A terminal would wait for a second end of input.
            source = Box::new(io::empty());
            break;
        }
        start.extend_from_slice(&chunk);
    }
    Ok((
        compression(&start),
        Box::new(Cursor::new(start).chain(source)),
    ))
}

/// The members of a gzip file. Tapes and archives pad it with zeros.
struct Members(GzDecoder<BufReader<Reader>>);

impl Read for Members {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.0.read(room)?;
            if len > 0 || room.is_empty() {
                return Ok(len);
            }
            let rest = self.0.get_mut();
            match rest.fill_buf()? {
                [] => return Ok(0),
                [0, ..] => rest.consume(1),
                _ => {
                    self.0 = GzDecoder::new(std::mem::replace(
                        rest,
                        BufReader::new(Box::new(io::empty())),
                    ))
                }
            }
        }
    }
}

/// A decompressor whose errors say what format it was reading.
struct Named<R>(&'static str, R);

impl<R: Read> Read for Named<R> {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        let Named(format, decompressor) = self;
        decompressor.read(room).map_err(|error| {
            let message = match error.kind() {
                _ if error.raw_os_error().is_some() => return error,
                ErrorKind::UnexpectedEof => format!("its {format} data is cut short"),
                _ => {
                    format!("its {format} data is damaged, or needs to be unpacked first: {error}")
                }
            };
            io::Error::new(error.kind(), message)
        })
    }
}
