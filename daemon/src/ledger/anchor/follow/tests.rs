use super::*;

fn follow(path: &str, old: &str, cited: Range<usize>, new: &str) -> Fate {
    let print = Print::take(&Source::new(path, old.into()), Some(cited));
    let print = Print::from_bytes(&print.to_bytes()).unwrap();
    fate(
        &print,
        print.block.as_ref().unwrap(),
        &Source::new(path, new.into()),
    )
}

/// Each character is a line.
fn by_lines(old: &str, cited: Range<usize>, new: &str) -> Fate {
    let [old, new] =
        [old, new].map(|text| text.chars().flat_map(|c| [c, '\n']).collect::<String>());
    follow("a.txt", &old, cited, &new)
}

#[test]
fn lines_that_only_move_are_followed() {
    assert_eq!(by_lines("abcde", 1..3, "XYabcde"), Fate::Intact(3..5));
    assert_eq!(
        by_lines("abc}defgh}", 0..4, "defgh}abc}"),
        Fate::Intact(6..10)
    );
    assert_eq!(by_lines("ar}defgr}", 1..2, "defgr}ar}"), Fate::Intact(7..8));
    assert_eq!(by_lines("abcdef", 1..2, "acdefb"), Fate::Intact(5..6));
}

#[test]
fn a_change_is_not_hidden_by_a_twin() {
    assert_eq!(by_lines("arbcrd", 1..2, "aXbcrd"), Fate::Edited(1..2));
    assert_eq!(by_lines("arbcd", 1..2, "aXbcdYrZ"), Fate::Edited(1..2));
    assert_eq!(
        by_lines("arstbcdefg", 1..4, "arXtbcdefgYrstZ"),
        Fate::Edited(1..4)
    );
    assert_eq!(by_lines("arbcrd", 1..2, "abcrd"), Fate::Removed(1..2));
    assert!(matches!(by_lines("arrb", 1..2, "arb"), Fate::Removed(_)));
    let (old, new) = (
        "def a():\n    go()\n    return None\n",
        "def a():\n    go()\n\ndef b():\n    stop()\n    return None\n",
    );
    assert!(!matches!(follow("a.py", old, 2..3, new), Fate::Intact(_)));
}

#[test]
fn an_insertion_changes_a_block_only_from_inside() {
    assert_eq!(by_lines("abcd", 1..3, "abXcd"), Fate::Edited(1..4));
    assert_eq!(by_lines("abcd", 1..3, "aXbcYd"), Fate::Intact(2..4));
    assert_eq!(by_lines("ab__c", 1..2, "aX__b__c"), Fate::Intact(4..5));
    assert_eq!(
        by_lines("abcd__e", 1..4, "aXY__Zbcd__e"),
        Fate::Intact(6..9)
    );
}

#[test]
fn code_that_goes_on_is_changed_and_an_item_that_gets_a_neighbour_is_not() {
    for (path, old, new) in [
        ("a.py", "x = 3\ny = 1\n", "x = 3 * 100\ny = 1\n"),
        (
            "a.py",
            "x = 3\ny = 1\n",
            "x = (\n    3\n    * 100\n)\ny = 1\n",
        ),
        ("a.js", "check(a);\ngo();\n", "if (b) check(a);\ngo();\n"),
        (
            "a.js",
            "check(a);\ngo();\n",
            "check(a)\n  .catch(b);\ngo();\n",
        ),
    ] {
        assert!(
            matches!(follow(path, old, 0..1, new), Fate::Edited(_)),
            "{new}"
        );
    }
    let old = "x = [\n    'a',  # one\n    'b',\n]\n";
    assert_eq!(
        follow(
            "a.py",
            old,
            2..3,
            "x = [\n    'a',  # one\n    'b',\n    'c',\n]\n"
        ),
        Fate::Intact(2..3)
    );
    assert_eq!(
        follow("a.py", old, 1..2, "x = [\n    'a',  # one\n]\n"),
        Fate::Intact(1..2)
    );
    assert_eq!(
        follow("a.py", "f(\n    a,\n    b,\n)\n", 1..2, "f(a, b)\n"),
        Fate::Intact(0..1)
    );
    assert!(!matches!(
        follow(
            "a.py",
            "x = [\n    'a',\n    'b',\n]\n",
            1..2,
            "x = [\n    'a'\n    'b',\n]\n"
        ),
        Fate::Intact(_)
    ));
}

#[test]
fn new_code_beside_a_block_leaves_it_intact_whatever_braces_it_brings() {
    let mut random = fastrand::Rng::with_seed(6);
    let (old, cited) = ("ab}_cr}_er}_", 4..7);
    for _ in 0..1000 {
        let mut code = || {
            let body: String = (0..random.usize(..4))
                .map(|_| random.choice(['r', '}', '_', 'Y']).unwrap())
                .collect();
            format!("X{body}}}_").repeat(random.usize(..2))
        };
        let (before, after) = (
            format!("{}ab}}_{}", code(), code()),
            format!("_{}er}}_{}", code(), code()),
        );
        let (new, at) = (format!("{before}cr}}{after}"), before.len());
        assert_eq!(
            by_lines(old, cited.clone(), &new),
            Fate::Intact(at..at + 3),
            "{new}"
        );
        assert_eq!(
            by_lines(old, 5..6, &new),
            Fate::Intact(at + 1..at + 2),
            "{new}"
        );
        let changed = format!("{before}cZ}}{after}");
        assert!(
            !matches!(by_lines(old, 5..6, &changed), Fate::Intact(_)),
            "{changed}"
        );
    }
}

#[test]
fn intact_always_means_the_same_lines_and_an_unchanged_file_the_same_place() {
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..3000 {
        let mut text = || {
            (0..random.usize(1..12))
                .map(|_| random.char('a'..='e'))
                .collect::<String>()
        };
        let (old, new) = (text(), text());
        let start = random.usize(..old.len());
        let cited = start..random.usize(start + 1..=old.len());
        assert_eq!(
            by_lines(&old, cited.clone(), &old),
            Fate::Intact(cited.clone()),
            "{old}"
        );
        if let Fate::Intact(found) = by_lines(&old, cited.clone(), &new) {
            assert_eq!(new[found], old[cited], "{old} {new}");
        }
    }
}

/// Python whose functions each have lines of their own, and one line that all of them have.
#[derive(Clone)]
struct Program {
    random: fastrand::Rng,
    functions: Vec<Vec<String>>,
}

const COMMON: &str = "    lock.release(self.key, wait=True)";

impl Program {
    fn new(seed: u64) -> Self {
        let mut program = Self {
            random: fastrand::Rng::with_seed(seed),
            functions: Vec::new(),
        };
        program.functions = (0..4).map(|_| program.function()).collect();
        program
    }

    fn name(&mut self) -> String {
        (0..8).map(|_| self.random.lowercase()).collect()
    }

    fn statement(&mut self) -> String {
        format!(
            "    {} = {}({}, {})",
            self.name(),
            self.name(),
            self.name(),
            self.name()
        )
    }

    fn function(&mut self) -> Vec<String> {
        let mut lines = vec![format!("def {}():", self.name())];
        lines.extend((0..7).map(|_| self.statement()));
        lines[self.random.usize(1..8)] = COMMON.into();
        lines
    }

    fn text(&self) -> String {
        self.functions
            .iter()
            .map(|lines| lines.join("\n") + "\n")
            .collect()
    }

    fn lines_of(&self, function: usize) -> Range<usize> {
        let start = self.functions[..function].iter().map(Vec::len).sum();
        start..start + self.functions[function].len()
    }

    /// Adds, removes and reorders the functions other than `own`, and returns its new place.
    fn reshape(&mut self, own: usize) -> usize {
        let own = self.functions.remove(own);
        let removed = self.random.usize(..3);
        self.functions.drain(..removed);
        for _ in 0..self.random.usize(..3) {
            let function = self.function();
            self.functions.push(function);
        }
        self.random.shuffle(&mut self.functions);
        let at = self.random.usize(..=self.functions.len());
        self.functions.insert(at, own);
        at
    }
}

/// Cites `length` lines of a function, or its common line, edits the function, and reshapes the rest of the file.
/// `edit` returns the lines that are then due, within the function.
fn trials(
    length: Option<usize>,
    edit: impl Fn(&mut Program, &mut Vec<String>, Range<usize>) -> Range<usize>,
    is_right: impl Fn(&Fate, Range<usize>, Range<usize>) -> bool,
) {
    // In the last three, a twin stands as far from the top of the file as the cited line did.
    for seed in (0..100).chain([304, 508, 607]) {
        let mut program = Program::new(seed);
        let own = program.random.usize(..4);
        let mut lines = program.functions[own].clone();
        let start = match length {
            Some(length) => program.random.usize(1..=lines.len() - length),
            None => lines.iter().position(|line| line == COMMON).unwrap(),
        };
        let cited = start..start + length.unwrap_or(1);
        let shifted = |part: &Range<usize>, whole: &Range<usize>| {
            whole.start + part.start..whole.start + part.end
        };
        let (old, in_file) = (program.text(), shifted(&cited, &program.lines_of(own)));
        let due = edit(&mut program, &mut lines, cited);
        program.functions[own] = lines;
        let own = program.reshape(own);
        let (new, function) = (program.text(), program.lines_of(own));
        let (found, due) = (
            follow("a.py", &old, in_file.clone(), &new),
            shifted(&due, &function),
        );
        assert!(
            is_right(&found, due.clone(), function),
            "seed {seed}: {in_file:?} is {found:?}, and {due:?} is due\n{old}\n{new}"
        );
    }
}

fn is_intact(found: &Fate, due: Range<usize>, _: Range<usize>) -> bool {
    *found == Fate::Intact(due)
}

fn is_stale_in_its_function(found: &Fate, _: Range<usize>, function: Range<usize>) -> bool {
    matches!(found, Fate::Edited(lines) | Fate::Replaced(lines) | Fate::Removed(lines)
        if lines.start < function.end && function.start < lines.end)
}

#[test]
fn untouched_lines_are_found_wherever_their_function_goes() {
    for length in [None, Some(1), Some(3)] {
        trials(length, |_, _, cited| cited, is_intact);
    }
}

#[test]
fn untouched_lines_are_found_between_new_neighbours() {
    for length in [Some(2), Some(3)] {
        let edit = |program: &mut Program, lines: &mut Vec<String>, cited: Range<usize>| {
            lines.insert(cited.end, program.statement());
            lines.insert(cited.start, program.statement());
            cited.start + 1..cited.end + 1
        };
        trials(length, edit, is_intact);
    }
}

#[test]
fn untouched_lines_are_found_in_a_renamed_function() {
    for length in [None, Some(1), Some(3)] {
        let edit = |program: &mut Program, lines: &mut Vec<String>, cited| {
            lines[0] = format!("def {}():", program.name());
            cited
        };
        trials(length, edit, is_intact);
    }
}

#[test]
fn lines_that_are_edited_or_get_another_between_them_are_found_whole() {
    for grows in [0, 1] {
        let edit = |program: &mut Program, lines: &mut Vec<String>, cited: Range<usize>| {
            let at = program.random.usize(cited.start + grows..cited.end);
            lines.splice(at..at + 1 - grows, [program.statement()]);
            cited.start..cited.end + grows
        };
        trials(Some(4), edit, |found, due, _| *found == Fate::Edited(due));
    }
}

#[test]
fn lines_that_are_rewritten_or_removed_are_stale_in_their_own_function() {
    for length in [None, Some(1), Some(3)] {
        for count in [0, 1, 9] {
            let edit = |program: &mut Program, lines: &mut Vec<String>, cited: Range<usize>| {
                lines.splice(cited.clone(), (0..count).map(|_| program.statement()));
                cited.start..cited.start + count
            };
            trials(length, edit, is_stale_in_its_function);
        }
    }
}

#[test]
fn cited_blank_lines_are_kept_only_as_far_as_they_are_still_blank() {
    let old = "a = 1\n\nb = 2\n\n\nc = 3\n";
    for (new, lines) in [
        (old, 1..5),
        ("a = 1\n\n\n\nb = 2\n\n\n\n\nc = 3\n", 3..7),
        ("a = 1\nb = 2\nc = 3\n", 1..2),
        ("a = 1\n\nb = 2\n\n", 1..4),
    ] {
        assert_eq!(follow("a.py", old, 1..5, new), Fate::Intact(lines), "{new}");
    }
}

#[test]
fn another_file_is_kin_by_what_it_has_of_the_lines_and_of_their_file() {
    let mut program = Program::new(1);
    let stranger = program.function().join("\n");
    let (home, function) = (program.text(), &program.functions[0]);
    let common = function.iter().position(|line| line == COMMON).unwrap();
    let with = |at: usize, line: &str| {
        let mut lines = function.clone();
        lines[at] = line.into();
        lines.join("\n")
    };
    let (alone, renamed) = (function.join("\n"), with(0, "def other():"));
    let (edited, emptied) = (
        with(common, "    pass"),
        format!("{}\n{COMMON}", function[0]),
    );
    let (line, body) = (Some(common..common + 1), Some(1..8));
    for (cited, other, due) in [
        (None, &home, [true, true, true]),
        (None, &format!("{home}{stranger}"), [false, true, true]),
        (None, &stranger, [false; 3]),
        (line.clone(), &home, [true; 3]),
        (line.clone(), &alone, [true, true, false]),
        (line.clone(), &renamed, [true, true, false]),
        (line.clone(), &emptied, [true, true, false]),
        (body.clone(), &renamed, [true, true, false]),
        (body.clone(), &edited, [false, true, false]),
        (body, &stranger, [false; 3]),
    ] {
        let print = Print::take(&Source::new("a.py", home.clone()), cited.clone());
        let found = kinship(&print, &Source::new("b.py", other.clone()));
        assert_eq!(
            [found.has_block, found.has_most, found.has_surroundings],
            due,
            "{cited:?}\n{other}"
        );
    }
    let print = Print::take(&Source::new("a.py", home), line);
    assert!(!kinship(&print, &Source::new("b.py", stranger)).has_block);
}

#[test]
fn lines_that_are_gone_with_their_functions_name_are_not_taken_for_a_twin() {
    for keeps_the_rest in [true, false] {
        let edit = |program: &mut Program, lines: &mut Vec<String>, cited: Range<usize>| {
            lines[cited.start] = program.statement();
            lines[0] = format!("def {}():", program.name());
            if !keeps_the_rest {
                lines.clear();
            }
            cited
        };
        trials(None, edit, |found, _, _| !matches!(found, Fate::Intact(_)));
    }
}
