//! Refusals, options, reports, the JIT's inliner and the demo.

use crate::support::{self, CORTADO, run, succeed};
use crate::{Project, Sources, TASKS, WCET, compile, list, number, sources};

const ALARM: &str = "-cp classes --source-path sources --target RareAlarm.task";

impl Project {
    /// The message of a command that must fail.
    fn refusal(&self, line: &str) -> String {
        let outcome = run(&mut self.command(WCET, line));
        assert_eq!(outcome.status, Some(1), "{line}\n{}{}", outcome.stdout, outcome.stderr);
        outcome.stderr
    }
}

fn one_task(name: &str) -> Sources {
    sources("tests/wcet/java/tasks").into_iter().filter(|(path, _)| path.starts_with(name)).collect()
}

#[test]
fn a_refusal_gives_the_line_and_the_reason() {
    let project = compile(support::jdks().remove(0), sources("tests/wcet/java/refused"), "-g");
    let source = project.read("sources/Refused.java");
    let lines = (1..).zip(source.lines());
    let cases = Vec::from_iter(
        lines.filter_map(|(number, line)| Some((number, line.split_once(" // task")?.1.split_once(": ")?))),
    );
    assert!(cases.len() > 20);
    for (number, (task, reason)) in cases {
        let message =
            project.refusal(&format!("analyze -cp classes --source-path sources --target Refused.task{task}"));
        assert!(
            message.contains(&format!(" Refused.java:{number}: ")) && message.contains(reason),
            "{task}: {message}"
        );
    }

    let message = project.refusal("measure -cp classes --source-path sources --target Overrun.task Overrun");
    assert!(message.contains("Overrun.java:5: the loop exceeds its annotation of 4 turns"), "{message}");
    assert!(message.contains("Overrun.java:6") && !message.contains("Overrun.java:7"), "{message}");

    let outcome =
        succeed(&mut project.command(CORTADO, "--inliner=wcet --wcet-target=Refused.taskChain -cp classes Overrun"));
    assert!(
        outcome.stderr.contains("there is no bound") && outcome.stderr.contains("Refused.java:15"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn annotations_need_line_tables_and_the_right_sources() {
    const PACKET: &str = "analyze -cp classes --target PacketCheck.task";
    let (project, source) = (&TASKS[0], one_task("PacketCheck.java").into_values().collect::<String>());
    assert!(project.refusal(PACKET).contains("PacketCheck.java is not on the source path"));
    project.write("stale/PacketCheck.java", "\n".repeat(20) + &source);
    assert!(project.refusal(&format!("{PACKET} --source-path stale")).contains("compile it again"));
    project.write("saved/PacketCheck.java", format!("\u{feff}{}", source.replace('\n', " \r\n").replace("    ", "\t")));
    let [clean, saved] = ["sources", "stale/nothing:saved"]
        .map(|path| project.json("analyze", &format!("{} --source-path {path}", &PACKET["analyze ".len()..])));
    assert_eq!(clean, saved);

    let stripped = compile(support::jdks().remove(0), one_task("PacketCheck.java"), "-g:none");
    assert!(stripped.refusal(&format!("{PACKET} --source-path sources")).contains("javac -g"));
}

#[test]
fn wrong_command_lines_are_refused() {
    let project = &TASKS[0];
    project.write("broken/A.class", "text");
    for (name, line) in [("vast", "miss=n*5000000000"), ("partial", "miss=100/pos(2-n)"), ("falling", "return,99-b/9")]
    {
        project.write(name, format!("{}{line}\n", succeed(&mut project.command(WCET, "model")).stdout));
        assert!(project.refusal(&format!("analyze {ALARM} --model {name}")).contains("for a miss on RareAlarm"));
    }
    for (line, reason) in [
        ("analyse".into(), "expected one of analyze"),
        ("analyze -cp classes".into(), "--target"),
        ("analyze -cp classes --target RareAlarm.missing".into(), "no such method"),
        ("analyze -cp classes --target Missing.task".into(), "not on the class path"),
        ("analyze -cp classes --target java.lang.Math.abs".into(), "add one of (I)I"),
        ("analyze -cp missing.jar --target A.b".into(), "cannot read missing.jar"),
        ("analyze -cp broken --target A.b".into(), "A.class"),
        (format!("analyze {ALARM} --method-cache lru"), "all-fit, always-hit, always-miss"),
        (format!("analyze {ALARM} --model broken/A.class"), "line 1"),
        (format!("analyze {ALARM} --deadline soon"), "a number of cycles"),
        (format!("optimize {ALARM}"), "needs -o"),
        (format!("optimize {ALARM} -o missing/out.jar"), "cannot write missing/out.jar"),
        (format!("measure {ALARM} MotorPid"), "no call of RareAlarm.task was measured"),
    ] as [(String, _); _]
    {
        assert!(project.refusal(&line).contains(reason), "{line}: {}", project.refusal(&line));
    }
}

#[test]
fn the_path_adds_up_to_the_bound_and_a_deadline_checks_it() {
    let project = &TASKS[0];
    let found = project
        .json("analyze", &format!("-cp classes --source-path sources {}", project.targets(&["target", "exact"])));
    for target in list(&found["targets"]) {
        let lines = list(&target["path"]).iter().flat_map(|method| list(&method["lines"]));
        assert_eq!(
            lines.map(|line| number(&line["cycles"])).sum::<u64>() + number(&target["cache_loads"]),
            number(&target["bound"])
        );
    }
    let bound = number(&project.json("analyze", ALARM)["bound"]);
    let text = succeed(&mut project.command(WCET, &format!("analyze {ALARM} --deadline {bound}"))).stdout;
    assert!(
        text.contains("RareAlarm.java:59") && text.contains("[loop <= 12, inferred]") && !text.contains("blend"),
        "{text}"
    );
    assert!(project.refusal(&format!("analyze {ALARM} --deadline {}", bound - 1)).ends_with("cycles by 1\n"));
}

#[test]
fn a_jar_keeps_its_files_and_the_budget() {
    const CHECK: &str = "--source-path sources --target PacketCheck.task";
    let project = &TASKS[0];
    project.write("manifest", "Main-Class: PacketCheck\nClass-Path: library.jar\n");
    project.write("notes.txt", "kept");
    succeed(&mut project.command("jar", "-c -f library.jar -C classes ."));
    succeed(&mut project.command("jar", "-c -f app.jar -m manifest notes.txt"));
    let [none, any] = ["-o none.jar --max-growth 0", "-o any.jar"]
        .map(|more| project.json("optimize", &format!("-cp app.jar {CHECK} {more}")));
    assert!(list(&none["steps"]).iter().all(|step| number(&step["code_bytes"]) <= number(&none["code_bytes_before"])));
    assert!(number(&any["bound"]) < number(&none["bound"]) && number(&none["bound"]) < number(&none["bound_before"]));
    assert!(succeed(&mut project.command("jar", "-t -f any.jar")).stdout.contains("notes.txt"));
    let [before, after] =
        ["app", "any"].map(|jar| succeed(&mut project.command(CORTADO, &format!("-jar {jar}.jar"))).stdout);
    assert_eq!(before, after);
}

#[test]
fn a_jar_has_the_folders_and_not_itself() {
    let project = compile(support::jdks().remove(0), one_task("RareAlarm.java"), "-g");
    project.write("classes/out.jar", "a resource");
    project.write("classes/data/table", "");
    for link in ["classes/self", "classes/again"] {
        std::os::unix::fs::symlink(".", project.path(link)).unwrap();
    }
    for jar in ["out.jar", "out.jar", "classes/own.jar", "classes/own.jar"] {
        project.json("optimize", &format!("{ALARM} -o {jar}"));
        let listing = succeed(&mut project.command("jar", &format!("-t -f {jar}"))).stdout;
        let others = Vec::from_iter(listing.lines().filter(|name| !name.ends_with(".class")));
        assert_eq!(others, ["data/table", "out.jar", "data/"], "{jar}");
    }
}

#[test]
fn the_jit_inlines_the_rare_long_path_where_the_profile_inlines_the_usual_one() {
    let inlined = |inliner: &str| {
        let line = format!("--adaptive=eager --explain=inline --inliner={inliner} -cp classes RareAlarm");
        let log = succeed(&mut TASKS[0].command(CORTADO, &line)).stderr;
        let callees = ["RareAlarm.smooth", "RareAlarm.shutDown", "RareAlarm.logEntry"];
        callees.map(|callee| log.contains(&format!(" inlines {callee}")))
    };
    assert_eq!(inlined("profile"), [true, false, false]);
    assert_eq!(inlined("wcet --wcet-target=RareAlarm.task --source-path=sources"), [false, true, true]);
}

#[test]
fn the_demo_meets_its_deadline_only_after_inlining() {
    const TASK: &str = "--source-path sources --target Drone.period --deadline 10000";
    let demo = sources("demos").into_iter().filter(|(path, _)| path.starts_with("Drone.java")).collect();
    let project = compile(support::jdks().remove(0), demo, "-g");
    assert!(project.refusal(&format!("analyze -cp classes {TASK}")).contains("exceeds the deadline"));
    succeed(&mut project.command(WCET, &format!("optimize -cp classes {TASK} -o drone.jar --report drone.html")));
    assert!(
        succeed(&mut project.command(WCET, &format!("measure -cp drone.jar {TASK} Drone")))
            .stdout
            .contains("% of the bound")
    );
    let page = project.read("drone.html");
    assert!(page.contains("<polyline") && page.contains("@WCA loop&lt;=") && !page.contains("<script"));
}
