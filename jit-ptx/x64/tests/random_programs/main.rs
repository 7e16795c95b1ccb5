//! Random methods are compiled, run, and compared with a plain evaluator. Their arrays move at every site.

mod evaluate;
mod generate;
mod machine;
mod view;

use cortado_api::{Compiler, Level};
use cortado_graph::{NoInliner, Optimiser};
use cortado_x64::{BaselineCompiler, GraphCompiler};

fn agrees_with_the_evaluator(compiler: &dyn Compiler, level: Level) {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let code = generate::method(&mut random);
        let arguments = generate::arguments(&mut random);
        let expected = evaluate::run(&code, arguments);
        let (actual, moves) = machine::run(&view::Vm::new(code, level), compiler, level, arguments);
        assert_eq!(actual, expected, "seed {seed}");
        assert!(moves > 0, "seed {seed} reached no site");
    }
}

#[test]
fn baseline_code_agrees() {
    agrees_with_the_evaluator(&BaselineCompiler, Level::Baseline);
}

#[test]
fn optimised_code_agrees() {
    let compiler = GraphCompiler::new(Optimiser::new(Box::new(NoInliner), Level::O2));
    agrees_with_the_evaluator(&compiler, Level::O0);
    agrees_with_the_evaluator(&compiler, Level::O2);
}
