//! Files as people save them.

use std::fs;

use pocketflow_examples::text::{self, Problem};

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

fn read(bytes: impl AsRef<[u8]>) -> Result<String, Problem> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notes.txt");
    fs::write(&path, bytes).unwrap();
    text::read(&path).map_err(|error| {
        assert!(error.to_string().contains("notes.txt"), "{error}");
        error.problem
    })
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    read(bytes).unwrap_err().to_string()
}

fn little_endian(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn big_endian(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

#[test]
fn utf8_is_read_with_or_without_a_byte_order_mark() {
    for text in SCRIPTS {
        assert_eq!(read(text).unwrap(), text);
        assert_eq!(read(format!("\u{feff}{text}")).unwrap(), text);
    }
}

#[test]
fn utf16_is_read_in_either_byte_order_with_its_mark() {
    for text in SCRIPTS {
        for encode in [little_endian, big_endian] {
            assert_eq!(read(encode(&format!("\u{feff}{text}"))).unwrap(), text);
        }
    }
}

#[test]
fn windows_1252_is_read() {
    let bytes = b"\x93D\xe9j\xe0 vu\x94 at the caf\xe9 costs \x805.\nThat\x92s all.\n";
    assert_eq!(read(bytes).unwrap(), WESTERN);
}

#[test]
fn every_kind_of_line_ending_becomes_a_newline() {
    let text = "one\r\ntwo\rthree\n\r\nfour\r";
    assert_eq!(read(text).unwrap(), "one\ntwo\nthree\n\nfour\n");
    assert_eq!(
        read(little_endian(&format!("\u{feff}{text}"))).unwrap(),
        "one\ntwo\nthree\n\nfour\n"
    );
}

#[test]
fn marks_left_by_joining_files_or_by_dos_are_dropped() {
    assert_eq!(
        read("\u{feff}one\n\u{feff}two\n\x1a").unwrap(),
        "one\ntwo\n"
    );
}

#[test]
fn a_log_loses_its_colour_codes_and_keeps_its_layout() {
    let log = "\x1b[31merror\x1b[0m\tdisk full\n\x0c";
    assert_eq!(read(log).unwrap(), "error\tdisk full\n\x0c");
}

#[test]
fn accents_saved_as_separate_characters_are_composed() {
    assert_eq!(read("cafe\u{301}").unwrap(), "caf\u{e9}");
}

#[test]
fn a_stray_zero_in_a_page_of_text_is_dropped() {
    let page = WESTERN.repeat(5);
    assert_eq!(read(format!("{page}\0{page}")).unwrap(), page.repeat(2));
}

#[test]
fn a_missing_file_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("absent.txt");
    assert_eq!(
        text::read(&path).unwrap_err().to_string(),
        format!("cannot read {}: there is no such file", path.display()),
    );
}

#[test]
fn a_directory_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let error = text::read(folder.path()).unwrap_err();
    assert!(matches!(error.problem, Problem::Directory), "{error}");
}

#[test]
fn an_empty_file_is_refused_even_with_a_byte_order_mark() {
    for bytes in [&b""[..], b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"] {
        assert_eq!(refusal(bytes), "it is empty");
    }
}

#[test]
fn a_file_of_white_space_is_refused() {
    assert_eq!(refusal(" \t\r\n\u{a0}\n"), "it holds only white space");
    assert_eq!(
        refusal(little_endian("\u{feff} \r\n")),
        "it holds only white space"
    );
}

#[test]
fn binary_files_are_refused() {
    let program = fs::read(std::env::current_exe().unwrap()).unwrap();
    let samples: Vec<u8> = (0..500_u16).flat_map(u16::to_le_bytes).collect();
    let png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
    for bytes in [
        &program[..4096],
        &samples,
        png,
        &[0; 64],
        b"\xff\xfe\x01\0\0\0\x02\0",
    ] {
        assert!(matches!(read(bytes), Err(Problem::Binary)), "{bytes:?}");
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

#[test]
fn wide_encodings_that_look_binary_are_named() {
    let utf32 = b"\xff\xfe\0\0H\0\0\0".to_vec();
    for bytes in [little_endian(WESTERN), big_endian(SCRIPTS[2]), utf32] {
        assert!(refusal(bytes).contains("UTF-32 or UTF-16 with no byte-order mark"));
    }
}

#[test]
fn a_pdf_is_refused_even_when_it_is_all_ascii() {
    assert!(matches!(read("%PDF-1.4\n1 0 obj\n"), Err(Problem::Pdf)));
}

#[test]
fn damaged_text_is_refused_with_its_line() {
    let cut_utf8 = b"\xef\xbb\xbfcaf\xc3\xa9\r\nna\xc3\xafve\r\nd\xc3";
    assert_eq!(
        refusal(cut_utf8),
        "it is UTF-8 text, but line 3 is not valid UTF-8"
    );

    let mut cut_utf16 = little_endian("\u{feff}one\ntwo");
    cut_utf16.pop();
    assert_eq!(
        refusal(cut_utf16),
        "it is UTF-16LE text, but line 2 is not valid UTF-16LE"
    );
}

#[test]
fn other_encodings_are_read_and_the_guess_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (encoding, text, guess) in [
        (encoding_rs::UTF_8, WESTERN, None),
        (
            encoding_rs::WINDOWS_1250,
            "Nazywam się Łukasz Wałęsa.",
            Some("windows-1250"),
        ),
        (encoding_rs::WINDOWS_1251, SCRIPTS[2], Some("windows-1251")),
        (encoding_rs::SHIFT_JIS, SCRIPTS[4], Some("Shift_JIS")),
    ] {
        fs::write(&file, encoding.encode(text).0).unwrap();
        assert_eq!(
            text::read_quietly(file.path()).unwrap(),
            (text.into(), guess)
        );
    }
}

#[test]
fn unmarked_utf8_that_is_damaged_is_not_read_without_a_word() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, b"caf\xc3\xa9 na\xc3\xafve d\xc3").unwrap();
    assert!(text::read_quietly(file.path()).unwrap().1.is_some());
}
