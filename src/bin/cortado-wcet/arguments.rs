//! The command line of `cortado-wcet`.

use std::path::PathBuf;
use std::{env, fs};

use cortado::Options;
use cortado_jdk::locale;
use cortado_wcet_opt::{CacheMode, TableModel};

pub enum Verb {
    Analyse,
    Optimise { jar: PathBuf, max_growth: Option<f64> },
    Measure,
    Routines,
}

/// What to do with a result.
#[derive(Default)]
pub struct Output {
    pub json: bool,
    pub page: Option<PathBuf>,
    pub deadline: Option<u64>,
}

pub struct Arguments {
    pub verb: Verb,
    /// The class path, the sources, the targets and the JDK, and for `measure` the program.
    pub options: Options,
    pub model: TableModel,
    pub mode: CacheMode,
    pub output: Output,
}

impl Arguments {
    pub fn parse(verb: &str, mut words: impl Iterator<Item = String>) -> Result<Arguments, String> {
        if !["analyze", "optimize", "measure", "routines"].contains(&verb) {
            return Err(format!(
                "there is no command `{verb}`: expected one of analyze, optimize, measure, routines, model"
            ));
        }
        let mut for_vm = vec!["-Xint".to_owned()];
        let (mut class_path, mut source_path, mut wcet_targets) = (None, Vec::new(), Vec::new());
        let (mut jar, mut max_growth, mut jdk, mut program) = (None, None, None, Vec::new());
        let (mut model, mut mode, mut output) = (TableModel::jop(), CacheMode::AllFit, Output::default());
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                program.extend(std::iter::once(word).chain(&mut words));
                break;
            }
            let (name, attached) =
                word.split_once('=').map_or((&*word, None), |(name, value)| (name, Some(value.into())));
            let value = || attached.or_else(|| words.next()).ok_or_else(|| format!("{name} needs a value"));
            let refuse = |expected: &str| format!("the value of {name} is not valid: expected {expected}");
            match name {
                "-cp" | "-classpath" | "--class-path" => class_path = Some(value()?),
                "--source-path" | "-sourcepath" => source_path.extend(env::split_paths(&locale::encode(&value()?))),
                "--target" => wcet_targets.push(value()?),
                "--jdk" => jdk = Some(locale::path(&value()?)),
                "--json" => output.json = true,
                "--report" => output.page = Some(locale::path(&value()?)),
                "--deadline" => output.deadline = Some(value()?.parse().map_err(|_| refuse("a number of cycles"))?),
                "-o" if verb == "optimize" => jar = Some(locale::path(&value()?)),
                "--max-growth" if verb == "optimize" => {
                    let percent = value()?.trim_end_matches('%').parse().ok().filter(|&percent: &f64| percent >= 0.0);
                    max_growth = Some(percent.ok_or_else(|| refuse("a percentage from 0 up"))?);
                }
                _ if verb == "measure" && (name.starts_with("-D") || name.starts_with("-X") || name == "-ea") => {
                    for_vm.push(word)
                }
                "--model" => model = read_model(&value()?)?,
                "--method-cache" => {
                    mode = match &*value()? {
                        "all-fit" => CacheMode::AllFit,
                        "always-hit" => CacheMode::AlwaysHit,
                        "always-miss" => CacheMode::AlwaysMiss,
                        _ => return Err(refuse("one of all-fit, always-hit, always-miss")),
                    }
                }
                _ => return Err(format!("{verb} has no option {name} (cortado-wcet --help lists the options)")),
            }
        }
        let verb = match (verb, program.first()) {
            ("measure", Some(_)) => Verb::Measure,
            ("measure", None) => return Err("measure needs the main class of a program to run".into()),
            (_, Some(word)) => return Err(format!("unexpected `{word}`: only measure runs a program")),
            ("optimize", _) => Verb::Optimise { jar: jar.ok_or("optimize needs -o FILE")?, max_growth },
            ("routines", _) => Verb::Routines,
            _ => Verb::Analyse,
        };
        if let Verb::Routines = verb {
            mode = CacheMode::AlwaysHit;
        } else if wcet_targets.is_empty() {
            return Err("name a method with --target Class.method".into());
        }
        for_vm.extend(["-cp".into(), class_path.ok_or("name the classes with -cp PATH")?]);
        let options = Options::parse(for_vm.iter().chain(&program).map(|word| locale::encode(word)))
            .map_err(|error| error.to_string())?;
        Ok(Arguments { verb, options: Options { jdk, source_path, wcet_targets, ..options }, model, mode, output })
    }
}

fn read_model(name: &str) -> Result<TableModel, String> {
    if name == "jop" {
        return Ok(TableModel::jop());
    }
    let bytes =
        fs::read(locale::path(name)).map_err(|error| format!("--model is neither jop nor a file: {name}: {error}"))?;
    TableModel::parse(&String::from_utf8_lossy(&bytes)).map_err(|problem| format!("{name}: {problem}"))
}
