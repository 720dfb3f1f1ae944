//! Who is served, and what bad requests get.

use crate::flows::asking;
use crate::inspector::{Inspector, folder};

#[tokio::test]
async fn only_the_inspectors_own_page_with_the_token_is_served() {
    let (_folder, path) = folder();
    let runs = asking(&path);
    runs.start("a", vec![]).await.unwrap();
    let inspector = Inspector::start(&path, &[]);
    let Inspector { host, token, .. } = &inspector;
    assert!(host.starts_with("127.0.0.1:"));
    let status = |line: String, headers: String| {
        inspector
            .raw(format!("{line} HTTP/1.1\r\n{headers}\r\n\r\n"))
            .0
    };

    let wrong = "0".repeat(token.len());
    for path in [
        "",
        "icon.svg",
        "api/about",
        &format!("{wrong}/"),
        &format!("{}/", &token[1..]),
    ] {
        assert_eq!(
            status(format!("GET /{path}"), format!("Host: {host}")),
            403,
            "{path}"
        );
    }
    for other in ["site.example", "127.0.0.1.site.example:80", "localhost:x"] {
        assert_eq!(
            status(format!("GET /{token}/"), format!("Host: {other}")),
            403,
            "{other}"
        );
    }
    let cancel = format!("/{token}/api/cancel?flow=asking&id=a");
    for origin in ["", "\r\nOrigin: null", "\r\nOrigin: http://127.0.0.1:1"] {
        assert_eq!(
            status(format!("POST {cancel}"), format!("Host: {host}{origin}")),
            403,
            "{origin}"
        );
    }
    // An origin that is not ASCII does not count as none.
    assert_eq!(
        status(
            format!("GET /{token}/"),
            format!("Host: {host}\r\nOrigin: http://é")
        ),
        403
    );
    assert_eq!(
        status(format!("GET {cancel}"), format!("Host: {host}")),
        404
    );
    assert_eq!(runs.info("a").await.unwrap().questions.len(), 1);

    let (status, head, _) = inspector.raw(format!(
        "GET /{token}/ HTTP/1.1\r\nHost: localhost:9\r\n\r\n"
    ));
    assert_eq!(status, 200);
    assert!(
        head.contains("content-security-policy: default-src 'none';"),
        "{head}"
    );
    assert_ne!(Inspector::start(&path, &[]).token, *token);
}

#[tokio::test]
async fn pages_problems_and_refusals_all_carry_the_security_headers() {
    let (_folder, path) = folder();
    asking(&path).start("a", vec![]).await.unwrap();
    let inspector = Inspector::start(&path, &[]);
    let token = &inspector.token;
    for (path, expected, media_type) in [
        (format!("{token}/"), 200, "text/html"),
        (format!("{token}/api/about"), 200, "application/json"),
        (format!("{token}/odd"), 404, "application/json"),
        (String::new(), 403, "text/plain"),
    ] {
        let (status, head, _) =
            inspector.raw(format!("GET /{path} HTTP/1.1\r\nHost: localhost\r\n\r\n"));
        assert_eq!(status, expected);
        for header in [
            &format!("content-type: {media_type}; charset=utf-8"),
            "content-security-policy: default-src 'none';",
            "cross-origin-opener-policy: same-origin",
            "cross-origin-resource-policy: same-origin",
            "referrer-policy: same-origin",
            "x-content-type-options: nosniff",
            "cache-control: no-store",
        ] {
            assert!(head.contains(header), "no {header} in {head}");
        }
    }
}

#[tokio::test]
async fn a_bad_request_is_told_what_is_wrong() {
    let (_folder, path) = folder();
    asking(&path).start("a", vec![]).await.unwrap();
    let inspector = Inspector::start(&path, &[]);
    assert_eq!(inspector.raw("not a request\r\n\r\n").0, 400);
    for (name, status, words) in [
        ("run?flow=asking", 400, "lacks `id`"),
        ("run?flow=asking&id=b", 404, "does not exist"),
        ("runs?flow=asking&status=odd", 400, "no such status"),
        ("runs?flow=asking&tag=odd", 400, "tenant=acme"),
        ("step?flow=asking&id=a&step=-1", 400, "no valid `step`"),
        (
            "step?flow=asking&id=a&step=18446744073709551615",
            404,
            "has no step",
        ),
        (
            "state?flow=asking&id=a&step=18446744073709551615",
            404,
            "has no step",
        ),
        (
            "value?flow=asking&id=a&of=state&step=0&at=[7]",
            404,
            "no such value",
        ),
    ] {
        let reply = inspector.send("GET", name, "");
        assert!(
            reply.0 == status && reply.1.contains(words),
            "{name}: {reply:?}"
        );
    }
}

#[tokio::test]
async fn read_only_turns_off_every_act() {
    let (_folder, path) = folder();
    let runs = asking(&path);
    runs.start("a", vec![]).await.unwrap();
    let before = runs.find().await.unwrap();
    let inspector = Inspector::start(&path, &["--read-only"]);
    let fields = format!(
        "flow=asking&id=a&signal=more&step=0&new_id=b&question={}",
        before[0].questions[0].id
    );
    for act in ["answer", "send", "wake", "cancel", "try-again", "fork"] {
        let (status, body) = inspector.send("POST", &format!("{act}?{fields}"), "1");
        assert!(
            status == 403 && body.contains("--read-only"),
            "{act}: {body}"
        );
    }
    assert_eq!(runs.find().await.unwrap(), before);
}
