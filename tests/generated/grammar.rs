//! Reads `grammar.txt`, and derives random Java from it.

use std::collections::HashMap;

use fastrand::Rng;

use crate::tree::Tree;

/// How often a statement may run in one call of its method, about.
const MAX_TURNS: u32 = 250;
const STATEMENT_DEPTH: u32 = 3;
const EXPRESSION_DEPTH: u32 = 3;

struct Rule {
    weight: u32,
    /// For a loop, how often its children run.
    turns: Option<u32>,
    template: &'static str,
}

struct Symbol {
    simplest: &'static str,
    rules: Vec<Rule>,
}

pub struct Grammar(HashMap<&'static str, Symbol>);

/// Where in a method a part stands.
#[derive(Clone)]
struct Place {
    /// The counters of the loops around it.
    counters: Vec<String>,
    turns: u32,
    statement_depth: u32,
    expression_depth: u32,
}

impl Grammar {
    pub fn read() -> Self {
        let (mut symbols, mut name) = (HashMap::new(), "");
        for line in include_str!("grammar.txt").lines().filter(|line| !line.is_empty() && !line.starts_with(';')) {
            if let Some(heading) = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
                let simplest;
                (name, simplest) = heading.split_once(" = ").unwrap();
                symbols.insert(name, Symbol { simplest, rules: Vec::new() });
                continue;
            }
            let (weight, rest) = line.split_once(' ').unwrap();
            let looping = rest.strip_prefix('*').and_then(|rest| rest.split_once(' '));
            let (turns, template) = looping.map_or((None, rest), |(turns, rest)| (turns.parse().ok(), rest));
            symbols.get_mut(name).unwrap().rules.push(Rule { weight: weight.parse().unwrap(), turns, template });
        }
        Grammar(symbols)
    }

    pub fn method(&self, seed: u64) -> Tree {
        let place = Place { counters: Vec::new(), turns: 1, statement_depth: 0, expression_depth: 0 };
        Derivation { grammar: self, random: Rng::with_seed(seed), names: 0 }.derive("method", place)
    }

    /// Splits `text` at its first `<symbol>`.
    fn first_child<'a>(&self, text: &'a str) -> Option<(&'a str, &'a str, &'a str)> {
        text.match_indices('<').find_map(|(start, _)| {
            let (name, after) = text[start + 1..].split_once('>')?;
            self.0.contains_key(name).then_some((&text[..start], name, after))
        })
    }
}

struct Derivation<'a> {
    grammar: &'a Grammar,
    random: Rng,
    names: u32,
}

impl Derivation<'_> {
    fn derive(&mut self, name: &str, mut place: Place) -> Tree {
        let (grammar, symbol) = (self.grammar, &self.grammar.0[name]);
        place.statement_depth += u32::from(name == "statement");
        place.expression_depth += u32::from(!symbol.simplest.is_empty());
        let rule = self.choose_rule(symbol, &place, name == "statement");

        self.names += 1;
        let counter = self.random.choice(place.counters.iter().chain(place.counters.last()).collect::<Vec<_>>());
        let counter = if name.starts_with("lane") { place.counters.last() } else { counter };
        let text = self.choose_words(rule.template).replace('@', counter.map_or("(n & 31)", String::as_str));
        let text = text.replace('$', &format!("v{}", self.names));

        let mut inside = place.clone();
        if let Some(turns) = rule.turns {
            inside.counters.push(format!("v{}a", self.names));
            inside.turns *= turns;
        }
        let (mut template, mut children, mut rest) = (String::new(), Vec::new(), text.as_str());
        while let Some((before, child, after)) = grammar.first_child(rest) {
            template.extend([before, "#"]);
            // A loop's counter may not be in scope yet in its limit.
            children.push(self.derive(child, if child == "limit" { &place } else { &inside }.clone()));
            rest = after;
        }
        template.extend([rest, if matches!(name, "statement" | "lane") { "\n" } else { "" }]);
        Tree::new(template, children, symbol.simplest)
    }

    fn choose_rule<'a>(&mut self, symbol: &'a Symbol, place: &Place, is_statement: bool) -> &'a Rule {
        let fits = |rule: &&Rule| {
            let nests = rule.turns.is_some() || rule.template.contains("<block>");
            let is_too_deep = is_statement && nests && place.statement_depth > STATEMENT_DEPTH
                || place.expression_depth > EXPRESSION_DEPTH && self.grammar.first_child(rule.template).is_some();
            !is_too_deep && place.turns * rule.turns.unwrap_or(1) <= MAX_TURNS
        };
        let tickets = symbol.rules.iter().filter(fits).flat_map(|rule| (0..rule.weight).map(move |_| rule));
        self.random.choice(tickets.collect::<Vec<_>>()).expect("each symbol has a rule that ends the descent")
    }

    /// Resolves each `{a|b}`, and the backslashes.
    fn choose_words(&mut self, template: &str) -> String {
        let (mut text, mut choices, mut characters) = (String::new(), Vec::<String>::new(), template.chars());
        let linked = self.random.usize(..);
        while let Some(character) = characters.next() {
            let is_escape = character == '\\' && characters.as_str().starts_with(['{', '|', '}']);
            match character {
                '{' => choices.push(String::new()),
                '|' if !choices.is_empty() => choices.push(String::new()),
                '}' => {
                    let is_linked = choices[0].starts_with("1:");
                    let index = if is_linked { linked } else { self.random.usize(..) } % choices.len();
                    text.push_str(choices[index].trim_start_matches("1:"));
                    choices.clear();
                }
                _ => {
                    let character = if is_escape { characters.next().unwrap() } else { character };
                    choices.last_mut().unwrap_or(&mut text).push(character);
                }
            }
        }
        text
    }
}
