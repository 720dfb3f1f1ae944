use std::fs;

use pocketflow_examples::patterns::rag::default_index;

use super::{Fruit, Shelf};

const FILES: &[(&str, &str)] = &[("a", "An apple."), ("b", "A pear.")];

#[tokio::test]
async fn a_second_run_embeds_and_saves_nothing() {
    let shelf = Shelf::new(FILES);
    assert_eq!(shelf.ask("pear?").await.embedded, ["An apple.", "A pear."]);
    let again = shelf.ask("pear?").await;
    assert!(again.embedded.is_empty());
    assert_eq!(again.notes, ["query: query"]);
    assert_eq!(again.citations, ["b:1"]);
}

#[tokio::test]
async fn added_changed_and_removed_files_refresh_the_index() {
    let shelf = Shelf::new(FILES);
    shelf.ask("pear?").await;
    let original = fs::read(&shelf.index).unwrap();

    shelf.write("c", "A plum.");
    let found = shelf.ask("plum?").await;
    assert_eq!(found.embedded, ["A plum."]);
    assert_eq!(found.citations, ["c:1"]);

    fs::remove_file(shelf.folder.join("c")).unwrap();
    assert!(shelf.ask("plum?").await.embedded.is_empty());
    assert_eq!(fs::read(&shelf.index).unwrap(), original);

    // Neither the size nor the time gives this change away.
    let path = shelf.folder.join("b");
    let time = path.metadata().unwrap().modified().unwrap();
    shelf.write("b", "A plum!");
    let file = fs::File::options().write(true).open(path).unwrap();
    file.set_modified(time).unwrap();
    let found = shelf.ask("plum?").await;
    assert_eq!(found.embedded, ["A plum!"]);
    assert_eq!(found.citations, ["b:1"]);
}

#[tokio::test]
async fn a_passage_that_moves_is_cited_at_its_new_place_without_being_embedded() {
    let shelf = Shelf::new(FILES);
    shelf.ask("pear?").await;
    fs::remove_file(shelf.folder.join("b")).unwrap();
    shelf.write("z", "\n\nA pear.");
    let found = shelf.ask("pear?").await;
    assert!(found.embedded.is_empty());
    assert_eq!(found.citations, ["z:3"]);
}

#[tokio::test]
async fn a_run_that_stops_keeps_the_rounds_that_it_saved() {
    let mut shelf = Shelf::new(&[]);
    for number in 0..300 {
        shelf.write(&format!("inner/{number:03}"), &format!("Text {number}"));
    }
    let working = std::mem::replace(&mut shelf.embedder, Fruit::failing_on("299"));
    let stopped = shelf.ask("pear?").await;
    stopped.assert_noted("256 of 300");
    stopped.assert_failed("out of memory");
    shelf.embedder = working;
    let found = shelf.ask("pear?").await;
    assert_eq!((found.error, found.embedded.len()), (None, 44));
}

#[tokio::test]
async fn an_index_that_is_damaged_or_of_another_format_or_model_is_rebuilt() {
    const HEADING: usize = "pocketflow rag index\n".len();
    let mut shelf = Shelf::new(FILES);
    shelf.ask("pear?").await;
    let good = fs::read(&shelf.index).unwrap();
    let flipped = |at: usize| {
        let mut bytes = good.clone();
        bytes[at] ^= 3;
        bytes
    };
    for (bytes, why) in [
        (good[..HEADING].to_vec(), "it is damaged"),
        (good[..good.len() - 1].to_vec(), "it is damaged"),
        (flipped(good.len() - 40), "it is damaged"),
        (flipped(HEADING), "format 2, and this program uses format 1"),
    ] {
        fs::write(&shelf.index, bytes).unwrap();
        let found = shelf.ask("pear?").await;
        found.assert_noted(why);
        assert_eq!(found.citations, ["b:1"]);
        assert_eq!(fs::read(&shelf.index).unwrap(), good);
    }

    shelf.embedder = Fruit::new("other", Box::new(|_| Ok(())));
    let found = shelf.ask("pear?").await;
    found.assert_noted("another model");
    assert_eq!(found.embedded.len(), 2);
}

#[tokio::test]
async fn a_file_that_is_not_an_index_is_never_overwritten() {
    let mut shelf = Shelf::new(FILES);
    shelf.index = shelf.root.path().join("diary");
    for text in ["", "pocketflow", "Dear diary, today I indexed a folder."] {
        fs::write(&shelf.index, text).unwrap();
        let found = shelf.ask("pear?").await;
        found.assert_failed("left alone");
        assert!(found.embedded.is_empty());
        assert_eq!(fs::read_to_string(&shelf.index).unwrap(), text);
    }

    // Nor is one that appears while the passages are embedded.
    fs::remove_file(&shelf.index).unwrap();
    let path = shelf.index.clone();
    let hook = move |_: &str| {
        fs::write(&path, "Mine").unwrap();
        Ok(())
    };
    shelf.embedder = Fruit::new("fruit", Box::new(hook));
    shelf.ask("pear?").await.assert_failed("left alone");
    assert_eq!(fs::read_to_string(&shelf.index).unwrap(), "Mine");

    shelf.index = shelf.root.path().to_owned();
    shelf.ask("pear?").await.assert_failed("left alone");
}

#[tokio::test]
async fn the_index_may_not_be_inside_the_folder() {
    let mut shelf = Shelf::new(FILES);
    for path in ["texts/index", "texts/new/index", "new/../texts/.index"] {
        shelf.index = shelf.root.path().join(path);
        shelf.ask("pear?").await.assert_failed("inside the folder");
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&shelf.folder, shelf.root.path().join("link")).unwrap();
        shelf.index = shelf.root.path().join("link/index");
        shelf.ask("pear?").await.assert_failed("inside the folder");
    }
    assert_eq!(fs::read_dir(&shelf.folder).unwrap().count(), FILES.len());
}

#[cfg(unix)]
#[tokio::test]
async fn the_index_is_private_and_is_replaced_whole() {
    use std::os::unix::fs::PermissionsExt;

    let shelf = Shelf::new(FILES);
    shelf.ask("pear?").await;
    let before = fs::read(&shelf.index).unwrap();
    let old = shelf.root.path().join("old");
    fs::hard_link(&shelf.index, &old).unwrap();
    shelf.write("c", "A plum.");
    shelf.ask("pear?").await;

    assert_eq!(fs::read(old).unwrap(), before);
    assert_ne!(fs::read(&shelf.index).unwrap(), before);
    let mode = shelf.index.metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    let beside = fs::read_dir(shelf.index.parent().unwrap()).unwrap();
    assert_eq!(beside.count(), 1);
}

#[test]
fn each_folder_has_one_default_index_however_it_is_spelled() {
    let (one, other) = (Shelf::new(&[]), Shelf::new(&[]));
    let index = default_index(&one.folder).unwrap();
    assert_eq!(index, default_index(&one.folder.join("../texts")).unwrap());
    assert_ne!(index, default_index(&other.folder).unwrap());
}

#[tokio::test]
async fn unreadable_files_are_reported_and_skipped() {
    let shelf = Shelf::new(&[
        (".a", "Hidden"),
        ("a", "%PDF-"),
        ("b", ""),
        ("c", "A pear."),
    ]);
    let found = shelf.ask("pear?").await;
    found.assert_noted("cannot read a: it is a PDF document; export it as plain text first");
    found.assert_noted("cannot read b: it is empty");
    assert_eq!(found.embedded, ["A pear."]);
    assert_eq!(found.error, None);
}

#[tokio::test]
async fn a_folder_that_is_missing_or_has_no_text_is_an_error() {
    let mut shelf = Shelf::new(&[("a", " ")]);
    shelf.ask("pear?").await.assert_failed("no text to search");
    shelf.folder.push("a");
    shelf.ask("pear?").await.assert_failed("is not a folder");
    shelf.folder.set_file_name("missing");
    shelf.ask("pear?").await.assert_failed("there is no folder");
    assert!(!shelf.index.exists());
}
