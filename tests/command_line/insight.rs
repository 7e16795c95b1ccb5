//! What shows the VM's work to people and to other tools. A test that needs a tool says so if it is missing.

use std::env;
use std::path::PathBuf;

use super::*;

const CLASS: &str = "<img src=x onerror=alert(1)>";
const METHOD: &str = "\" onfocus=\"alert(2)\" &amp '";
const SOURCE: &str = "</title></svg><script>alert(3)</script>";

fn path(name: &str) -> PathBuf {
    PROJECTS[0].path(name)
}

fn tool(names: &[&str]) -> Option<PathBuf> {
    let folders = Vec::from_iter(env::split_paths(&env::var_os("PATH")?));
    let found =
        names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name))).find(|it| it.exists());
    found.is_none().then(|| eprintln!("{} is not on PATH, so its checks are left out", names[0]));
    found
}

/// Runs `Observed.java` under names that would be markup if they were not escaped.
fn observe(flags: &str) -> Outcome {
    static COMPILED: LazyLock<()> = LazyLock::new(|| {
        fs::write(path("Observed.java"), include_str!("Observed.java")).unwrap();
        succeed(&mut PROJECTS[0].command("javac", "-d observed Observed.java"));
        let mut bytes = fs::read(path("observed/Observed.class")).unwrap();
        let constant = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
        for (old, new) in [("Observed", CLASS), ("placeholder", METHOD), ("Observed.java", SOURCE)] {
            let start = bytes.windows(2 + old.len()).position(|window| window == constant(old)).unwrap();
            bytes.splice(start..start + 2 + old.len(), constant(new));
        }
        fs::write(path(&format!("observed/{CLASS}.class")), bytes).unwrap();
    });
    LazyLock::force(&COMPILED);
    succeed(cortado(&format!("{flags} -cp observed")).arg(CLASS))
}

fn check_page(page: &str) {
    for mark in ["mark baseline", "mark trouble", "mark full", "mark kernel", "used", "flames", "chosen"] {
        assert!(page.contains(&format!("class=\"{mark}\"")), "there is no `{mark}`");
    }
    assert!(page.contains("<h1>&lt;img src=x onerror=alert(1)&gt;</h1>"));
    assert!(page.contains("&lt;/title&gt;&lt;/svg&gt;&lt;script&gt;") && page.contains("&quot; onfocus=&quot;"));
    assert!(!page.contains("href=") && !page.contains("url(") && !page.contains("src=\""), "the page loads something");
}

#[test]
fn a_browser_shows_the_report_with_names_as_text() {
    observe("--report=report.html --gpu=sim --offload=always");
    let page = fs::read_to_string(path("report.html")).unwrap();
    check_page(&page);
    assert!(!page.contains("<img") && !page.contains("<script") && !page.contains("onfocus=\""));

    let Some(browser) = tool(&["chromium", "chromium-browser", "google-chrome"]) else { return };
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                 --disable-component-update --disable-sync --user-data-dir=browser --enable-logging=stderr --dump-dom";
    // SAFETY: it only reads the process's identity. As root, Chromium does not start with its sandbox.
    let as_root = (unsafe { libc::geteuid() } == 0).then_some("--no-sandbox");
    let address = format!("file://{}", path("report.html").display());
    let shown = succeed(PROJECTS[0].command(browser, flags).args(as_root).arg(address));
    check_page(&shown.stdout);
    let elements = |page: &str| ["</div>", "</b>", "</rect>", "</details>"].map(|tag| page.matches(tag).count());
    assert_eq!(elements(&shown.stdout), elements(&page), "the browser read other elements");
    assert!(!shown.stderr.contains("CONSOLE"), "{}", shown.stderr);
}

#[test]
fn every_engine_and_controller_has_a_report() {
    for (index, flag) in ["--jit=off", "--jit=baseline", "--adaptive=counters"].into_iter().enumerate() {
        observe(&format!("{flag} --report=report{index}.html"));
        assert!(fs::read_to_string(path(&format!("report{index}.html"))).unwrap().contains("onfocus=&quot;"), "{flag}");
    }
}

#[test]
fn graphviz_draws_the_dumped_graphs() {
    observe("--adaptive=eager --dump=graphs --dump-only=onfocus");
    let mut graphs = Vec::from_iter(fs::read_dir(path("graphs")).unwrap().map(|entry| entry.unwrap().path()));
    graphs.retain(|file| file.extension().is_some_and(|extension| extension == "dot"));
    assert!(graphs.iter().any(|file| file.to_string_lossy().ends_with("00-build.dot")));

    let Some(dot) = tool(&["dot"]) else { return };
    let drawn = succeed(PROJECTS[0].command(dot, "-Tplain").args(&graphs));
    assert_eq!((drawn.stdout.matches("= Start").count(), &*drawn.stderr), (graphs.len(), ""));
}

#[test]
fn the_perf_map_names_each_version() {
    let file = format!("/tmp/perf-{}.map", observe("--adaptive=eager --perf-map").stdout.trim());
    let map = fs::read_to_string(&file).unwrap();
    fs::remove_file(file).unwrap();
    let mut names = Vec::new();
    for line in map.lines() {
        let [start, size, name] = Vec::from_iter(line.splitn(3, ' ')).try_into().unwrap();
        assert!([start, size].iter().all(|number| u64::from_str_radix(number, 16).unwrap() > 0), "{line}");
        names.push(name);
    }
    assert!(["baseline", "o2"].iter().all(|level| names.contains(&&*format!("{CLASS}.{METHOD} [{level}]"))));
}
