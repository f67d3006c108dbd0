//! `mpi.h` tells clang which C type each datatype stands for, and clang warns of a buffer of any other.
//! Many of those are right, such as an array of arrays or of structures, and this module tells which.

/// One warning: `argument type 'real *' (aka 'float *') doesn't match specified 'rmpi_datatype' type tag that
/// requires 'int *'`.
pub struct Mismatch<'a> {
    /// The rest of its line.
    around: [&'a str; 2],
    /// What the buffer is made of, and what the datatype stands for.
    given: String,
    wanted: String,
}

/// The type behind the last name in quotes, without one pointer, its dimensions and its qualifiers.
fn element(quoted: &str) -> Option<String> {
    let name = quoted.rsplit('\'').nth(1)?;
    let element = match name.split_once(['(', '[']) {
        Some((element, _)) => element,
        None => name.rsplit_once('*').map_or(name, |(element, _)| element),
    };
    let spaced = element.replace('*', " * ");
    let is_qualifier = |word: &&str| ["const", "volatile", "restrict", "__restrict"].contains(word);
    Some(Vec::from_iter(spaced.split_whitespace().filter(|it| !is_qualifier(it))).join(" "))
}

#[derive(PartialEq)]
enum Number {
    Character,
    Signed(u8),
    Unsigned(u8),
    Float(u8),
}

fn number(name: &str) -> Option<Number> {
    Some(match name {
        "char" | "signed char" | "unsigned char" | "_Bool" | "bool" => Number::Character,
        "short" => Number::Signed(2),
        "int" => Number::Signed(4),
        "long" | "long long" => Number::Signed(8),
        "unsigned short" => Number::Unsigned(2),
        "unsigned int" => Number::Unsigned(4),
        "unsigned long" | "unsigned long long" => Number::Unsigned(8),
        "float" => Number::Float(4),
        "double" => Number::Float(8),
        "long double" => Number::Float(16),
        _ => return None,
    })
}

impl<'a> Mismatch<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let (before, rest) = line.split_once("argument type ")?;
        let (given, rest) =
            rest.split_once(" doesn't match specified 'rmpi_datatype' type tag that requires ")?;
        let (wanted, after) = rest.split_at(rest.find(" [-W")?);
        Some(Self { around: [before, after], given: element(given)?, wanted: element(wanted)? })
    }

    /// `source` is the line that clang quotes.
    pub fn is_mistake(&self, source: &str) -> bool {
        let wanted = number(&self.wanted);
        match self.given.strip_suffix(" *") {
            // Addresses are sent as integers, for dynamic windows.
            Some(pointee) => {
                number(pointee) == wanted
                    || !matches!(wanted, Some(Number::Signed(8) | Number::Unsigned(8)))
            }
            // `MPI_CHAR` is a common spelling of `MPI_BYTE`.
            None if wanted == Some(Number::Character) && source.contains("sizeof") => false,
            None => number(&self.given).is_some_and(|given| Some(given) != wanted),
        }
    }

    pub fn reworded(&self) -> String {
        let Self { around: [before, after], given, wanted } = self;
        let remedy = match given.ends_with('*') {
            true => "pass the pointer that leads to the data, without & or with an index",
            false => "change one of them",
        };
        format!(
            "{before}the buffer holds '{given}', but the MPI datatype is for '{wanted}'; {remedy}{after}"
        )
    }
}
