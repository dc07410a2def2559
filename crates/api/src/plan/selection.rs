//! Which fields a selection comes to, once fragments and directives are applied.

use apollo_compiler::Name;
use apollo_compiler::executable::{Field, Selection, SelectionSet};

use super::Planner;
use super::input::Input;
use crate::error::{ApiError, Result};

pub(super) type Selections<'a> = [&'a SelectionSet];

/// The fields that share a key in the response, and so are one field.
pub(super) struct Group<'a> {
    pub(super) key: &'a Name,
    pub(super) field: &'a Field,
    pub(super) selections: Vec<&'a SelectionSet>,
}

impl<'a> Planner<'a> {
    /// The fields that apply to an object of this type, in order.
    pub(super) fn collect(&self, ty: &str, selections: &Selections<'a>) -> Vec<Group<'a>> {
        let mut groups = Vec::new();
        selections.iter().for_each(|set| self.collect_into(ty, set, &mut groups));
        groups
    }

    fn collect_into(&self, ty: &str, set: &'a SelectionSet, groups: &mut Vec<Group<'a>>) {
        for selection in set.selections.iter().filter(|selection| self.is_included(selection)) {
            let Selection::Field(field) = selection else {
                let applies = |set: &&SelectionSet| set.ty == ty || self.api.is_subtype(&set.ty, ty);
                self.inside(selection)
                    .filter(applies)
                    .into_iter()
                    .for_each(|set| self.collect_into(ty, set, groups));
                continue;
            };
            match groups.iter_mut().find(|group| group.key == field.response_key()) {
                Some(group) => group.selections.push(&field.selection_set),
                None => groups.push(Group {
                    key: field.response_key(),
                    field,
                    selections: vec![&field.selection_set],
                }),
            }
        }
    }

    fn inside(&self, selection: &'a Selection) -> Option<&'a SelectionSet> {
        match selection {
            Selection::Field(field) => Some(&field.selection_set),
            Selection::InlineFragment(fragment) => Some(&fragment.selection_set),
            Selection::FragmentSpread(spread) => {
                spread.fragment_def(self.document).map(|fragment| &fragment.selection_set)
            }
        }
    }

    fn is_included(&self, selection: &Selection) -> bool {
        let condition =
            |name| self.input(selection.directives().get(name)?.specified_argument_by_name("if")?);
        !matches!(condition("skip"), Some(Input::Bool(true)))
            && !matches!(condition("include"), Some(Input::Bool(false)))
    }

    /// Refuses an operation that is too large, before any work that grows with its size.
    pub(super) fn check_size(&self, root: &'a SelectionSet) -> Result<()> {
        let limits = self.limits;
        let over =
            |what, limit| Err(ApiError::invalid(format!("the operation passes the limit of {limit} {what}")));
        let (mut pending, mut count) = (vec![(root, 1)], 0);
        while let Some((set, depth)) = pending.pop() {
            // Fragments count too, so that fragments of fragments cannot multiply unseen.
            count += set.selections.len();
            if count >= limits.fields {
                return over("fields", limits.fields);
            }
            // Introspection nests by design, and has a check of its own.
            if depth > limits.depth && !set.selections.is_empty() && !set.ty.starts_with("__") {
                return over("levels of depth", limits.depth);
            }
            let deeper = |selection: &'a Selection| {
                Some((self.inside(selection)?, depth + usize::from(selection.as_field().is_some())))
            };
            pending.extend(set.selections.iter().filter_map(deeper));
        }
        if self.collect(&root.ty, &[root]).len() > limits.root_fields {
            return over("root fields", limits.root_fields);
        }
        Ok(())
    }
}
