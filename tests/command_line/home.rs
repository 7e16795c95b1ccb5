//! `--make-home`, and the `libjvm.so` in such a home.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{CORTADO, Outcome, run, succeed};
use crate::{PROJECTS, Project, SOURCES, cortado};

impl Project {
    /// Makes a home, and compiles `Guest` with its `javac`.
    fn home(&self, name: &str) -> PathBuf {
        let home = self.folder.path().canonicalize().unwrap().join(name);
        succeed(self.command(CORTADO, "").arg(format!("--make-home={}", home.display())));
        let mut javac = self.command(home.join("bin/javac"), "-J-showversion -Xlint -Werror -d");
        assert!(succeed(javac.arg(&home).arg(Path::new(SOURCES).join("Guest.java"))).stderr.contains("Cortado"));
        home
    }
}

#[test]
fn every_jvm_under_a_home_is_cortado() {
    for project in PROJECTS.iter() {
        let home = project.home("a home");
        let twice = format!("Cortado 64-Bit VM in {}\n", home.display()).repeat(2);
        // `JAVA_HOME` names the installed JDK here.
        let mut java = project.command(home.join("bin/java"), "Guest child");
        assert_eq!(succeed(java.current_dir(&home)).stdout, twice);
        let mut stock = project.command("java", "");
        stock.arg(format!("-XXaltjvm={}/lib/server", home.display())).args(["Guest", "child"]);
        assert_eq!(succeed(stock.current_dir(&home)).stdout, twice);

        // A home renews itself, and keeps a file that has taken the place of a link.
        fs::remove_file(home.join("lib/classlist")).unwrap();
        fs::write(home.join("lib/classlist"), "kept").unwrap();
        succeed(project.command(home.join("bin/java"), "--make-home=.").current_dir(&home));
        assert_eq!(fs::read_to_string(home.join("lib/classlist")).unwrap(), "kept");
        let listing = succeed(&mut project.command(home.join("bin/jar"), "-J-showversion -t -f lib/app.jar"));
        assert!(listing.stdout.contains("app/Main.class") && listing.stderr.contains("Cortado"));
    }
}

#[test]
fn jshell_runs_snippets_on_cortado() {
    let (project, home) = (&PROJECTS[0], PROJECTS[0].home("shell"));
    let snippets = "app.Main.main(new String[] {System.getProperty(\"java.vm.vendor\")})\n/exit\n";
    project.write("snippets", snippets);
    let mut jshell =
        project.command(home.join("bin/jshell"), "-J-Djava.util.prefs.userRoot=. --class-path classes snippets");
    assert_eq!(succeed(&mut jshell).stdout, "plain Cortado\n");
}

#[test]
fn a_folder_with_other_files_is_not_made_a_home() {
    assert!(run(&mut cortado("--make-home=classes")).stderr.contains("classes: this folder is not empty"));
    assert!(!PROJECTS[0].path("classes/bin").exists());
}

#[test]
fn a_c_program_sees_what_it_sees_on_hotspot() {
    for project in PROJECTS.iter() {
        let home = project.home("embedded");
        let mut cc = project.command("cc", "-pthread -I include -I include/linux -o host");
        succeed(cc.arg(Path::new(SOURCES).join("host.c")).args(["-L", "lib/server", "-ljvm"]).current_dir(&home));
        for (ending, last_line) in [("destroy", "VMs 0\n"), ("exit", "exit hook 4\n")] {
            let [ours, theirs] = [&home, &project.jdk.home].map(|jdk| {
                let mut host = project.command(home.join("host"), ending);
                let Outcome { status, stdout, stderr } =
                    run(host.env("LD_LIBRARY_PATH", jdk.join("lib/server")).current_dir(&home));
                (status, stdout, stderr)
            });
            assert_eq!(ours, theirs, "JDK {}", project.jdk.release);
            assert!(ours.1.ends_with(last_line), "{ours:?}");
        }
    }
}
