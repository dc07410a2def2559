//! Lets packages that use `require` and `module.exports` pass for ES modules.

use std::collections::BTreeSet;

/// Between the name of a CommonJS module and the names that an importer takes from it.
pub(super) const SEPARATOR: char = '?';

/// What the code requires by a plain string. The transpiler has made all quotes double.
pub(super) fn requests(code: &str) -> BTreeSet<&str> {
    code.split("require(\"").skip(1).filter_map(|rest| Some(rest.split_once("\")")?.0)).collect()
}

/// A module that exports only `$require`, which runs the code once. The code keeps its lines.
/// A request that was not `found` fails when it is made, since packages try some in `try`.
pub(super) fn wrap(code: &str, found: &[&str]) -> String {
    let (mut imports, mut table) = (String::new(), String::new());
    for (position, request) in found.iter().enumerate() {
        imports += &format!("import * as $m{position} from \"{request}\"; ");
        let own = if request.ends_with(".json") { ".default" } else { "" };
        table += &format!(
            "if (name === \"{request}\") return $m{position}.$require ? $m{position}.$require() : $m{position}{own}; "
        );
    }
    format!(
        "{imports}var $module; export function $require() {{ if (!$module) {{ $module = {{ exports: {{}} }}; \
         (function (module, exports, require) {{ {code}\n}}).call($module.exports, $module, $module.exports, (name) => {{ \
         {table}throw new Error(`cannot require ${{name}}`); }}); }} return $module.exports; }}"
    )
}

fn is_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_$".contains(letter)
}

/// Each name that follows `object.` in the code.
pub(super) fn members_of<'a>(object: &'a str, code: &'a str) -> impl Iterator<Item = &'a str> {
    code.split(object)
        .skip(1)
        .filter_map(|rest| rest.strip_prefix('.')?.split(|letter| !is_letter(letter)).next())
}

/// What an ES module sees of one: the names that it takes, and those that the code is seen to assign.
pub(super) fn facade(name: &str, taken: &str, code: &str) -> String {
    let names: BTreeSet<_> = taken.split(',').chain(members_of("exports", code)).collect();
    let is_usable = |name: &&&str| !["", "default"].contains(*name) && name.chars().all(is_letter);
    let export = |(at, name)| format!("const e{at} = all?.[\"{name}\"]; export {{ e{at} as \"{name}\" }};\n");
    let exports: String = names.iter().filter(is_usable).enumerate().map(export).collect();
    format!(
        "import {{ $require }} from {name:?}; const all = $require();
        export default all?.__esModule && \"default\" in all ? all.default : all;\n{exports}"
    )
}
