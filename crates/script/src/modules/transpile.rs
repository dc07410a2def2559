//! Turns one TypeScript file into JavaScript, and keeps the way back.

use std::path::Path;

use oxc::allocator::Allocator;
use oxc::codegen::{Codegen, CodegenOptions, CommentOptions};
use oxc::diagnostics::Diagnostics;
use oxc::parser::Parser;
use oxc::semantic::SemanticBuilder;
use oxc::span::SourceType;
use oxc::syntax::module_record::{ExportImportName, ImportImportName};
use oxc::transformer::{TransformOptions, Transformer};

use super::common_js::members_of;

/// A line and a column, counted from 1.
pub(crate) type Position = (u32, u32);

#[derive(Default)]
pub(crate) struct Compiled {
    pub(crate) code: String,
    /// Positions in `code` with their origins, in order.
    origins: Vec<(Position, Position)>,
    /// Where each module and each name is imported. QuickJS reports their absence without a line.
    pub(crate) imports: Vec<(String, Position)>,
    /// Each module with each name that is taken from it.
    pub(super) taken: Vec<(String, String)>,
    /// Whether it is JavaScript that neither imports nor exports.
    pub(super) is_common_js: bool,
}

impl Compiled {
    pub(crate) fn verbatim(code: String) -> Self {
        Self { code, ..Self::default() }
    }

    /// Where a position in the JavaScript came from.
    pub(crate) fn origin(&self, position: Position) -> Position {
        let after = self.origins.partition_point(|(generated, _)| *generated <= position);
        // An indented line starts before its first token.
        let same_line = [after.wrapping_sub(1), after].into_iter().filter_map(|at| self.origins.get(at));
        let nearest = same_line
            .clone()
            .find(|(generated, _)| generated.0 == position.0)
            .or(same_line.into_iter().next());
        nearest.map_or(position, |(_, origin)| *origin)
    }
}

fn position_of(source: &str, offset: usize) -> Position {
    let before = &source[..source.floor_char_boundary(offset)];
    let line = before.rsplit('\n').next().unwrap_or_default();
    (before.matches('\n').count() as u32 + 1, line.chars().count() as u32 + 1)
}

/// The error is `name:line:column: cause`.
pub(crate) fn transpile(name: &str, source: &str) -> Result<Compiled, String> {
    let check = |diagnostics: &Diagnostics| match diagnostics.errors().next() {
        None => Ok(()),
        Some(error) => {
            let (line, column) =
                position_of(source, error.labels.first().map_or(0, |label| label.offset() as usize));
            Err(format!("{name}:{line}:{column}: {}", error.message))
        }
    };
    let allocator = Allocator::default();
    let source_type = SourceType::from_path(name).unwrap_or(SourceType::ts()).with_module(true);
    let mut parsed = Parser::new(&allocator, source, source_type).parse();
    check(&parsed.diagnostics)?;
    let names = parsed.module_record.import_entries.iter().map(|entry| match &entry.import_name {
        ImportImportName::Name(imported) => (imported.name.to_string(), imported.span),
        _ => ("default".to_owned(), entry.local_name.span),
    });
    let requests = parsed
        .module_record
        .requested_modules
        .iter()
        .flat_map(|(name, uses)| uses.iter().map(|at| (name.to_string(), at.span)));
    let imports =
        names.chain(requests).map(|(name, span)| (name, position_of(source, span.start as usize))).collect();
    let record = &parsed.module_record;
    let imported = record.import_entries.iter().filter_map(|entry| match &entry.import_name {
        ImportImportName::Name(name) => Some((&entry.module_request, name)),
        _ => None,
    });
    let passed_on = record.indirect_export_entries.iter().filter_map(|entry| match &entry.import_name {
        ExportImportName::Name(name) => Some((entry.module_request.as_ref()?, name)),
        _ => None,
    });
    let mut taken: Vec<_> =
        imported.chain(passed_on).map(|(from, it)| (from.name.to_string(), it.name.to_string())).collect();
    for entry in record.import_entries.iter().filter(|entry| entry.import_name.is_namespace_object()) {
        let members = members_of(&entry.local_name.name, source);
        taken.extend(members.map(|member| (entry.module_request.name.to_string(), member.to_owned())));
    }
    let is_common_js = !record.has_module_syntax && (name.ends_with(".js") || name.ends_with(".cjs"));

    let semantic =
        SemanticBuilder::new().with_check_syntax_error(true).with_enum_eval(true).build(&parsed.program);
    check(&semantic.diagnostics)?;
    let transformer = Transformer::new(&allocator, Path::new(name), &TransformOptions::default());
    check(
        &transformer.build_with_scoping(semantic.semantic.into_scoping(), &mut parsed.program).diagnostics,
    )?;
    let options = CodegenOptions {
        comments: CommentOptions::disabled(),
        source_map_path: Some(name.into()),
        ..CodegenOptions::default()
    };
    let output = Codegen::new().with_options(options).build(&parsed.program);
    let tokens = output.map.iter().flat_map(|map| map.get_tokens());
    let origins = tokens
        .map(|at| {
            ((at.get_dst_line() + 1, at.get_dst_col() + 1), (at.get_src_line() + 1, at.get_src_col() + 1))
        })
        .collect();
    Ok(Compiled { code: output.code, origins, imports, taken, is_common_js })
}
