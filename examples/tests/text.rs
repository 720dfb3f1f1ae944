//! Files as people save them.

use std::fs;

use pocketflow_examples::text;

const WESTERN: &str = "“Déjà vu” at the café costs €5.\nThat’s all.\n";
const SCRIPTS: [&str; 7] = [
    WESTERN,
    "Hi",
    "Маяк снова откроют весной.\n",
    "灯塔将在春天重新开放，一楼是儿童图书馆。",
    "灯台は春に図書館として再び開きます。",
    "पुस्तकालय वसंत में खुलेगा\n",
    "The lighthouse 🙂 opens in spring.\n",
];

/// The text and the guessed encoding, or the problem.
fn read(bytes: &[u8]) -> Result<(String, Option<&'static str>), String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    text::read_quietly(file.path()).map_err(|error| error.problem.to_string())
}

fn little_endian(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn big_endian(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

#[test]
fn utf8_and_marked_utf16_are_read_and_tidied() {
    let page = WESTERN.repeat(5);
    let untidy = [
        ("one\r\ntwo\rthree\n\r\nfour\r", "one\ntwo\nthree\n\nfour\n"),
        ("\u{feff}one\n\u{feff}two\n\x1a", "one\ntwo\n"),
        ("\x1b[31merror\x1b[0m\tfull\n\x0c", "error\tfull\n\x0c"),
        ("cafe\u{301}", "caf\u{e9}"),
        (&format!("{page}\0{page}"), &page.repeat(2)),
    ];
    for (saved, wanted) in SCRIPTS.map(|text| (text, text)).into_iter().chain(untidy) {
        let marked = format!("\u{feff}{saved}");
        let (little, big) = (little_endian(&marked), big_endian(&marked));
        for bytes in [saved.as_bytes(), marked.as_bytes(), &little, &big] {
            assert_eq!(read(bytes), Ok((wanted.into(), None)));
        }
    }
}

#[test]
fn other_encodings_are_read_and_the_guess_is_named() {
    for (encoding, text) in [
        (encoding_rs::WINDOWS_1252, WESTERN),
        (encoding_rs::WINDOWS_1250, "Nazywam się Łukasz Wałęsa."),
        (encoding_rs::WINDOWS_1251, SCRIPTS[2]),
        (encoding_rs::SHIFT_JIS, SCRIPTS[4]),
    ] {
        let wanted = (text.into(), Some(encoding.name()));
        assert_eq!(read(&encoding.encode(text).0), Ok(wanted));
    }
    let cut_utf8 = b"caf\xc3\xa9 na\xc3\xafve d\xc3";
    assert!(read(cut_utf8).unwrap().1.is_some());
}

#[test]
fn what_is_no_file_is_named() {
    let folder = tempfile::tempdir().unwrap();
    for (name, problem) in [
        ("absent.txt", "there is no such file"),
        ("", "it is a directory, not a file"),
    ] {
        let path = folder.path().join(name);
        let wanted = format!("cannot read {}: {problem}", path.display());
        assert_eq!(text::read(&path).unwrap_err().to_string(), wanted);
    }
}

#[test]
fn what_is_no_text_is_refused_with_the_reason() {
    let binary = "binary file, or else UTF-32 or UTF-16 with no byte-order mark";
    let program = fs::read(std::env::current_exe().unwrap()).unwrap();
    let samples: Vec<u8> = (0..500_u16).flat_map(u16::to_le_bytes).collect();
    let cut_utf8 = b"\xef\xbb\xbfcaf\xc3\xa9\r\nna\xc3\xafve\r\nd\xc3";
    let cut_utf16 = &little_endian("\u{feff}one\ntwo")[..15];
    for (bytes, reason) in [
        (&b""[..], "it is empty"),
        (b"\xef\xbb\xbf", "it is empty"),
        (b"\xff\xfe", "it is empty"),
        (b"\xfe\xff", "it is empty"),
        (" \t\r\n\u{a0}\n".as_bytes(), "only white space"),
        (&little_endian("\u{feff} \r\n"), "only white space"),
        (&program[..4096], binary),
        (&samples, binary),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", binary),
        (&[0; 64], binary),
        (b"\xff\xfe\x01\0\0\0\x02\0", binary),
        (b"\xff\xfe\0\0H\0\0\0", binary),
        (&little_endian(WESTERN), binary),
        (&big_endian(SCRIPTS[2]), binary),
        (b"%PDF-1.4\n1 0 obj\n", "it is a PDF"),
        (cut_utf8, "it is UTF-8 text, but line 3 is not valid UTF-8"),
        (cut_utf16, "line 2 is not valid UTF-16LE"),
    ] {
        let problem = read(bytes).unwrap_err();
        assert!(problem.contains(reason), "{bytes:?}: {problem}");
    }
}

#[test]
fn random_bytes_are_refused() {
    let mut state = 1_u64;
    let mut next_byte = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
        state.to_be_bytes()[0]
    };
    for length in 200..400 {
        let bytes: Vec<u8> = (0..length).map(|_| next_byte()).collect();
        assert!(read(&bytes).is_err(), "{bytes:?}");
    }
}
