//! What the container promises.

use cortado_api::MethodRef;
use cortado_graph::ir::*;
use hashbrown::HashMap;

const ADD: Op = Op::Binary { op: BinaryOp::Add };
const INT: Stamp = Stamp::Int { low: i32::MIN, high: i32::MAX };

const INCREMENT: &str = "\
%0 = Start -> %4
%1 = Parameter 0 : Int
%2 = Constant Int 1
%3 = Binary Add ( %1 %2 ) : Int
%4 = Return ( %3 )
";

fn increment() -> (Graph, [NodeId; 5]) {
    let graph = Graph::parse("increment", INCREMENT).unwrap();
    let nodes = graph.nodes().collect::<Vec<_>>().try_into().unwrap();
    (graph, nodes)
}

fn at(graph: &mut Graph, bci: u32) -> Option<PositionId> {
    Some(graph.add_position(Position { method: MethodRef(1), bci, caller: None }))
}

/// A graph that has been compressed, with a mark, a set and a node from before.
fn compressed() -> (Graph, Mark, NodeSet, NodeId) {
    let (mut graph, [start, ..]) = increment();
    let (mark, set, garbage) = (graph.mark(), graph.side_table(false), graph.int(9));
    graph.delete(garbage);
    assert!(graph.compress(100));
    (graph, mark, set, start)
}

#[test]
fn nodes_come_in_order_and_deletion_leaves_holes() {
    let mut graph = Graph::new("g");
    let (a, b) = (graph.int(1), graph.int(2));
    let (mark, c) = (graph.mark(), graph.int(3));
    graph.delete(b);
    let d = graph.int(4);
    assert_eq!([a, b, c, d].map(NodeId::index), [0, 1, 2, 3]);
    assert_eq!(graph.nodes().collect::<Vec<_>>(), [a, c, d]);
    assert_eq!((graph.ids_issued(), graph.live_count()), (4, 3));
    assert_eq!(graph.added_since(mark).collect::<Vec<_>>(), [c, d]);
}

#[test]
fn reverse_edges_follow_every_edit() {
    let (mut graph, [start, x, one, sum, end]) = increment();
    graph.set_input(sum, 1, x);
    assert_eq!((graph.usages(x), graph.usages(one)), (&[sum, sum][..], &[][..]));
    graph.replace_usages(x, one);
    assert_eq!((graph.inputs(sum), graph.usages(x)), (&[one, one][..], &[][..]));
    let pause = graph.add_before(end, Op::Pause, &[], Stamp::Void);
    assert_eq!([graph.predecessor(pause), graph.predecessor(end)], [Some(start), Some(pause)]);
    graph.remove(pause);
    assert_eq!(graph.predecessor(end), Some(start));
    graph.verify(Thoroughness::Edges).unwrap();
}

#[test]
#[should_panic(expected = "still in use")]
fn a_used_node_cannot_be_deleted() {
    let (mut graph, [_, x, ..]) = increment();
    graph.delete(x);
}

#[test]
fn equal_pure_nodes_are_one() {
    let (mut graph, [_, x, one, sum, _]) = increment();
    assert_eq!((graph.int(1), graph.unique(ADD, &[x, one], INT)), (one, sum));
    assert_ne!(graph.unique(ADD, &[x, x], INT), sum);
    assert_ne!(graph.add_without_search(ADD, &[x, one], INT), sum);
    let two = graph.int(2);
    graph.delete(two);
    assert_ne!(graph.int(2), two);
}

#[test]
fn an_expression_is_numbered_inputs_first() {
    let (mut graph, [_, x, _, sum, _]) = increment();
    let constant = |value| Expression::Apply(Op::Constant { value: Constant::Int { value } }, Vec::new(), INT);
    let inner = Expression::Apply(ADD, vec![Expression::Node(x), constant(1)], INT);
    let mark = graph.mark();
    let outer = graph.add_expression(Expression::Apply(ADD, vec![inner, constant(5)], INT));
    assert_eq!(graph.input(outer, 0), sum);
    assert_eq!(graph.added_since(mark).collect::<Vec<_>>(), [graph.input(outer, 1), outer]);
}

#[test]
#[should_panic(expected = "is pure")]
fn a_pure_node_cannot_be_added_plainly() {
    let (mut graph, [_, x, ..]) = increment();
    graph.add(ADD, &[x, x], INT);
}

#[test]
fn nodes_are_listed_by_kind() {
    let (mut graph, [_, _, one, ..]) = increment();
    let (two, three) = (graph.int(2), graph.int(3));
    graph.delete(two);
    assert_eq!(graph.nodes_of(OpKind::Constant).collect::<Vec<_>>(), [one, three]);
}

#[test]
fn each_open_listener_hears_each_event_once() {
    let (mut graph, [_, _, one, sum, _]) = increment();
    let heard =
        |graph: &Graph, listener: &mut Listener| std::iter::from_fn(|| listener.next(graph)).collect::<Vec<_>>();
    graph.listening(|graph, outer| {
        let two = graph.int(2);
        graph.listening(|graph, inner| {
            graph.set_input(sum, 1, two);
            assert_eq!(heard(graph, inner), [Event::InputChanged(sum), Event::Unused(one)]);
        });
        graph.delete(one);
        assert_eq!(
            heard(graph, outer),
            [Event::Added(two), Event::InputChanged(sum), Event::Unused(one), Event::Removed(one)]
        );
        assert_eq!(heard(graph, outer), []);
    });
    graph.int(3);
    assert_eq!(graph.listening(|graph, later| heard(graph, later)), []);
}

#[test]
fn scopes_set_and_restore_the_position() {
    let (mut graph, _) = increment();
    assert!(!graph.has_positions());
    let position = at(&mut graph, 7);
    let inside = graph.at_position(position, |graph| [graph.at_position(None, |graph| graph.int(2)), graph.int(3)]);
    let outside = graph.int(4);
    assert_eq!([inside[0], inside[1], outside].map(|node| graph.position_of(node)), [None, position, None]);
    assert!(graph.has_positions());
}

#[test]
fn a_sparse_graph_is_renumbered_in_order() {
    let mut graph = Graph::new("g");
    let nodes: Vec<NodeId> = (0..9).map(|value| graph.int(value)).collect();
    graph.unique(ADD, &nodes[7..], INT);
    nodes[..3].iter().for_each(|&node| graph.delete(node));
    assert!(!graph.compress(COMPRESSION_THRESHOLD));
    graph.delete(nodes[3]);
    assert!(!graph.compress(0));
    assert!(graph.compress(COMPRESSION_THRESHOLD));
    assert_eq!((graph.epoch(), graph.ids_issued(), graph.int(4).index()), (1, 6, 0));
    assert!(graph.to_text().ends_with("%4 = Constant Int 8\n%5 = Binary Add ( %3 %4 ) : Int\n"));
    graph.verify(Thoroughness::Edges).unwrap();
}

#[test]
#[should_panic(expected = "another epoch")]
fn an_old_mark_is_refused() {
    let (graph, mark, ..) = compressed();
    graph.added_since(mark).count();
}

#[test]
#[should_panic(expected = "another epoch")]
fn an_old_side_table_is_refused() {
    let (graph, _, mut set, _) = compressed();
    set.insert(graph.start());
}

#[test]
#[should_panic(expected = "another epoch")]
fn an_old_node_is_refused() {
    let (graph, .., start) = compressed();
    graph.op(start);
}

#[test]
fn many_threads_read_a_frozen_graph() {
    let frozen = increment().0.freeze();
    std::thread::scope(|scope| (0..2).for_each(|_| _ = scope.spawn(|| assert_eq!(frozen.to_text(), INCREMENT))));
    let mut graph = frozen.thaw();
    graph.int(2);
    assert_eq!(graph.freeze_permanently().live_count(), 6);
}

#[test]
fn a_copy_has_the_live_nodes_and_their_edges() {
    let (mut graph, [.., sum, end]) = increment();
    let garbage = graph.int(2);
    graph.delete(garbage);
    let (copy, map) = graph.copy();
    assert_eq!((copy.to_text().as_str(), map.len()), (INCREMENT, 5));
    assert_eq!(copy.inputs(map[&end]), [map[&sum]]);
}

#[test]
fn a_subset_is_copied_with_replacements() {
    let (mut callee, [_, x, one, sum, _]) = increment();
    let position = at(&mut callee, 3);
    let double = callee.at_position(position, |callee| callee.unique(ADD, &[sum, sum], INT));
    let mut caller = Graph::new("caller");
    let (argument, own_one, call) = (caller.int(41), caller.int(1), at(&mut caller, 9));
    let replacements = HashMap::from([(x, argument)]);
    let map = caller.at_position(call, |caller| caller.copy_from(&callee, &[x, one, sum, double], replacements));
    assert_eq!(caller.inputs(map[&sum]), [argument, own_one]);
    let inlined = caller.position(caller.position_of(map[&double]).unwrap());
    assert_eq!((inlined.bci, inlined.caller), (3, call));
}

#[test]
fn verification_names_the_node_and_the_graph() {
    let (mut graph, [_, x, _, sum, _]) = increment();
    let long = graph.long(1);
    graph.set_input(sum, 1, long);
    let message = graph.verify(Thoroughness::Nodes).unwrap_err().to_string();
    assert_eq!(message, "in increment, `%3 = Binary Add ( %1 %5 ) : Int` has operands of the wrong type");
    graph.set_input(sum, 1, x);
    graph.delete_all(&[x]);
    graph.verify(Thoroughness::Nodes).unwrap();
    assert_eq!(graph.verify(Thoroughness::Edges).unwrap_err().problem, "has an edge to no live node of the graph");
}

#[test]
fn a_cursor_survives_edits_elsewhere() {
    let (mut graph, [_, x, one, sum, end]) = increment();
    let mut cursor = graph.cursor(sum, EdgeList::Inputs);
    assert_eq!(cursor.next(&graph), Some(x));
    graph.set_input(end, 0, x);
    assert_eq!([cursor.next(&graph), cursor.next(&graph)], [Some(one), None]);
}

#[test]
#[cfg(debug_assertions)]
fn a_cursor_fails_once_its_list_has_changed() {
    let (mut graph, [_, x, _, sum, _]) = increment();
    let cursors = [graph.cursor(sum, EdgeList::Inputs), graph.cursor(x, EdgeList::Usages)];
    graph.set_input(sum, 1, x);
    for mut cursor in cursors {
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| cursor.next(&graph))).is_err());
    }
}

#[test]
fn bad_text_is_refused_with_its_line() {
    for (text, message) in [
        ("%0 = Start\n%1 = Sing", "line 2: expected an operation and its data"),
        ("%0 = Return ( %9 )", "line 1: %9 is not defined"),
        ("%0 = Start\n%0 = End", "line 2: the node is defined twice"),
        ("%0 = Start -> %1 %1\n%1 = End", "line 1: %1 cannot be a successor: it is absent or has a predecessor"),
        ("%0 = Parameter 0 : Int 3", "line 1: expected a stamp"),
        ("%0 = Switch [ 1", "line 1: expected an operation and its data"),
    ] {
        assert_eq!(Graph::parse("bad", text).err().unwrap().to_string(), message);
    }
}
