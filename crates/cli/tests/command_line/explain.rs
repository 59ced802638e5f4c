use crate::{DOT, Shell, assert_has};

/// Clicks the product, then `v0`, and reports what the page then shows.
const PROBE: &str = r#"<script>
document.querySelector('[data-name="v11"]').click();
const shaded = [...document.querySelectorAll(".stages details:last-child .related")].map((line) => line.textContent);
document.querySelector('[data-name="v0"]').click();
const count = (selector) => document.querySelectorAll(selector).length;
document.title = [
  "followed across columns", count(".stages details:has(.followed)") > 2,
  "only v0", count(".followed:not([data-name='v0']), details:last-child .followed") == 0,
  "loops", count("article:has(.badge)"),
  "schedule", count("td.stage1") > 0,
  "product", shaded.some((line) => line.includes("vrmpy")) && !shaded.some((line) => line.includes("vmem")),
].join(" ");
</script>"#;

#[test]
fn the_page_works_in_a_browser() {
    let shell = Shell::with(&[("dot.clif", DOT)]);
    shell.succeed("looplift explain dot.clif --cpu hexagonv66 --features +hvx");
    let page = String::from_utf8(shell.read("report.html")).unwrap();
    assert!(!["http:", "https:", "src=", "<link"].iter().any(|reference| page.contains(reference)));
    assert_has(&page, &["pipeline", "<summary>input", "<summary>assembly", "vrmpy", "cycles a trip"]);

    shell.write("probed.html", page + PROBE);
    let options = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                   --disable-component-update --disable-sync --user-data-dir=profile";
    // Chromium refuses to start its sandbox as root.
    let browse = format!("chromium {options} $(test $(id -u) = 0 && echo --no-sandbox) --dump-dom probed.html");
    let shown = shell.succeed(&format!("{browse} | grep '<title>'"));
    assert_has(&shown, &["followed across columns true only v0 true loops 1 schedule true product true"]);
}

#[test]
fn the_page_says_what_would_help() {
    let shell = Shell::with(&[("dot.clif", &DOT.replace(" notrap", ""))]);
    let page = shell.succeed("looplift explain dot.clif --cpu cortex-m55 -o -");
    assert_has(
        &page,
        &["an access in it may trap", "what would help", "State <code>notrap</code>", "general registers"],
    );
}
