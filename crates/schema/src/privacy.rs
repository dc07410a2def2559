//! What `@private` hides besides the thing that it is written on.

use std::collections::HashSet;

use crate::{Field, Kind, Schema};

impl Schema {
    /// Also hides whatever `other` hides under the same names.
    pub fn hide_like(&mut self, other: &Self) {
        let hidden = other.private_members();
        for entity in &mut self.entities {
            entity.private |= other.entity(&entity.name).is_some_and(|id| other[id].private);
            for lookup in &mut entity.lookups {
                lookup.private |= hidden.contains(&(entity.name.clone(), lookup.name.clone()));
            }
        }
        for (owner, _, fields) in self.types_mut() {
            fields
                .iter_mut()
                .for_each(|field| field.private |= hidden.contains(&(owner.clone(), field.name.clone())));
        }
        self.spread_privacy();
    }

    /// Hides every other way to the same data: relations to a private entity, the far side of a
    /// private relation, and the same field by way of an interface or a union.
    pub(crate) fn spread_privacy(&mut self) {
        let private_entities: Vec<bool> = self.entities.iter().map(|entity| entity.private).collect();
        let leads_to_private = |mut kind: &Kind| {
            while let Kind::List(item) = kind {
                kind = &item.kind;
            }
            matches!(kind, Kind::Relation(entity) if private_entities[entity.0])
        };
        loop {
            let hidden = self.private_members();
            let is_hidden =
                |owner: &String, field: &Field| hidden.contains(&(owner.clone(), field.name.clone()));
            let implementations: Vec<_> =
                self.types_mut().map(|(owner, interfaces, _)| (owner.clone(), interfaces.to_vec())).collect();
            for (owner, interfaces, fields) in self.types_mut() {
                let implementers = implementations
                    .iter()
                    .filter(|(_, interfaces)| interfaces.contains(owner))
                    .map(|(name, _)| name);
                let related: Vec<_> = interfaces.iter().chain(implementers).collect();
                for field in fields {
                    field.private |= leads_to_private(&field.ty.kind)
                        || related.iter().any(|other| is_hidden(other, field));
                }
            }
            if self.private_members() == hidden {
                break;
            }
        }
        let hidden = self.private_members();
        for union in &mut self.unions {
            for field in &mut union.fields {
                field.private = union
                    .variants
                    .iter()
                    .any(|object| hidden.contains(&(self.objects[*object].name.clone(), field.name.clone())));
            }
        }
        let relations: Vec<Vec<bool>> = self
            .entities
            .iter()
            .map(|entity| entity.fields.iter().map(|field| field.private).collect())
            .collect();
        for lookup in self.entities.iter_mut().flat_map(|entity| &mut entity.lookups) {
            lookup.private |= private_entities[lookup.entity.0] || relations[lookup.entity.0][lookup.field];
        }
    }

    /// Each type that has fields: its name, its interfaces and those fields.
    fn types_mut(&mut self) -> impl Iterator<Item = (&String, &[String], &mut Vec<Field>)> {
        let entities = self.entities.iter_mut().map(|it| (&it.name, &it.interfaces[..], &mut it.fields));
        let objects = self.objects.iter_mut().map(|it| (&it.name, &it.interfaces[..], &mut it.fields));
        entities
            .chain(objects)
            .chain(self.interfaces.iter_mut().map(|it| (&it.name, &[][..], &mut it.fields)))
    }

    fn private_members(&self) -> HashSet<(String, String)> {
        let types = (self.entities.iter().map(|it| (&it.name, &it.fields)))
            .chain(self.objects.iter().map(|it| (&it.name, &it.fields)))
            .chain(self.interfaces.iter().map(|it| (&it.name, &it.fields)));
        let fields = types.flat_map(|(owner, fields)| {
            fields.iter().filter(|it| it.private).map(move |it| (owner, &it.name))
        });
        let lookups = self
            .entities
            .iter()
            .flat_map(|owner| owner.lookups.iter().filter(|it| it.private).map(|it| (&owner.name, &it.name)));
        fields.chain(lookups).map(|(owner, name)| (owner.clone(), name.clone())).collect()
    }
}
