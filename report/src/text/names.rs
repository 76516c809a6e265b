//! Names and paths made safe and short enough for a terminal.

use std::path::Path;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::label::{Label, replace_template_arguments};

/// Escapes whatever would end a line, command the terminal or reorder the text around it.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control()
            || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// `file:line`, or else the module.
pub fn place(label: &Label, base: Option<&Path>) -> String {
    let Some(file) = &label.file else { return label.module.as_deref().unwrap_or_default().to_owned() };
    let path = Path::new(&**file);
    let short = base.and_then(|base| path.strip_prefix(base).ok()).unwrap_or_else(|| {
        // The directory tells one `mod.rs` or `util.h` from another.
        path.ancestors().nth(2).and_then(|above| path.strip_prefix(above).ok()).unwrap_or(path)
    });
    label.line.map_or_else(|| short.display().to_string(), |line| format!("{}:{line}", short.display()))
}

/// Keeps the end, where a path has its file and line.
pub fn fit_end(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let kept: Vec<_> = take_width(text.chars().rev(), width.saturating_sub(1)).collect();
    ['…'].into_iter().chain(kept.into_iter().rev()).collect()
}

pub fn fit_start(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    take_width(text.chars(), width.saturating_sub(1)).chain(['…']).collect()
}

/// Gives up a function's least telling parts until it fits: the scopes of its arguments, then its own, then
/// all of its arguments but the names that tell one instance from another.
pub fn fit_function(name: &str, width: usize) -> String {
    if name.width() <= width {
        return name.to_owned();
    }
    let name = name.replace("(anonymous namespace)::", "");
    let outline = replace_template_arguments(&name, "<…>");
    let own = last_scopes(&outline);
    let hints = hints(&name, &outline);
    let with_hints = |hints: &[&str]| own.replacen("<…>", &format!("<…{}…>", hints.join("…")), 1);
    let hinted = (1..=hints.len()).rev().map(|count| with_hints(&hints[..count]));
    let mut candidates =
        [name.clone(), without_namespaces(&name)].into_iter().chain(hinted).chain([outline.clone()]);
    candidates.find(|candidate| candidate.width() <= width).unwrap_or_else(|| {
        // The start of a hint says more than the end of the name: `elementwise_kernel` alone could be anything.
        let hint = hints.first().map(|hint| format!("<{}>", fit_start(hint, width / 2)));
        match (hint, own.split_once("<…>")) {
            (Some(hint), Some((head, ""))) => fit_start(head, width.saturating_sub(hint.width())) + &hint,
            _ => fit_start(own, width),
        }
    })
}

/// The function's own name, with the scope that an operator, lambda or closure needs to mean anything.
fn last_scopes(outline: &str) -> &str {
    let starts = outline.rmatch_indices("::").map(|(at, _)| &outline[at + 2..]);
    let mut named = starts.filter(|rest| !rest.starts_with("operator") && !rest.starts_with(['{', '<']));
    named.next().unwrap_or(outline)
}

/// Drops each `word::` in lower case, which by convention is a namespace and not a type.
fn without_namespaces(name: &str) -> String {
    let mut plain = String::new();
    for part in name.split_inclusive("::") {
        let scope = part.strip_suffix("::").unwrap_or("");
        let head = scope.trim_end_matches(|c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
        let is_namespace = head.len() < scope.len() && !head.ends_with(is_word);
        plain += if is_namespace { head } else { part };
    }
    plain
}

/// The first few identifiers among the template arguments that say what this instance does.
fn hints<'a>(name: &'a str, outline: &str) -> Vec<&'a str> {
    const COMMON: &[&str] = &[
        "operator",
        "lambda",
        "unsigned",
        "double",
        "native",
        "detail",
        "internal",
        "Array",
        "array",
        "BFloat16",
        "TensorIterator",
        "TensorIteratorBase",
        "OffsetCalculator",
        "TrivialOffsetCalculator",
        "AUnaryFunctor",
        "BUnaryFunctor",
        "BinaryFunctor",
        "ReduceOp",
        "func_wrapper_t",
        "binary_internal",
        "false",
        "float",
        "const",
    ];
    let mut hints = Vec::new();
    for word in name.split(|c| !is_word(c)) {
        let common = word.len() < 5 || COMMON.contains(&word) || word.starts_with("gpu_kernel");
        if !common
            && word.starts_with(char::is_alphabetic)
            && !outline.contains(word)
            && !hints.contains(&word)
        {
            hints.push(word);
        }
        if hints.len() == 2 {
            break;
        }
    }
    hints
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn take_width(chars: impl Iterator<Item = char>, width: usize) -> impl Iterator<Item = char> {
    chars.scan(0, move |used, c| {
        *used += c.width().unwrap_or(0);
        (*used <= width).then_some(c)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_kernel_keeps_what_tells_it_from_its_siblings() {
        let name = "at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, \
                    std::array<char*, 3ul> >";
        assert_eq!(fit_function(name, 200), name);
        assert_eq!(
            fit_function(name, 80),
            "vectorized_elementwise_kernel<4, CUDAFunctor_add<float>, array<char*, 3ul> >"
        );
        assert_eq!(fit_function(name, 50), "vectorized_elementwise_kernel<…CUDAFunctor_add…>");
        assert_eq!(fit_function(name, 36), "vectorized_element…<CUDAFunctor_add>");
    }

    #[test]
    fn wide_characters_count_as_two_columns() {
        assert_eq!(fit_start("行列の積", 6), "行列…");
        assert_eq!(fit_end("src/行列.cu:7", 9), "…列.cu:7");
    }
}
