//! How names in a schema become names of tables, columns and queries. The rules are Subsquid's.

/// PostgreSQL silently cuts longer names.
pub(crate) const MAX_SQL_NAME: usize = 63;
/// PostgreSQL keeps these for columns of its own.
const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];

/// Whether every store takes a column of this name.
pub fn is_usable_column(name: &str) -> bool {
    name.len() <= MAX_SQL_NAME && !SYSTEM_COLUMNS.contains(&name)
}

/// `ERC20Transfer` is `erc20_transfer`, `tokenURI` is `token_uri`.
pub fn snake_case(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let mut snake = String::new();
    for (position, letter) in letters.iter().enumerate() {
        let ends_acronym = letters.get(position + 1).is_some_and(char::is_ascii_lowercase);
        let follows_word = position > 0 && (!letters[position - 1].is_ascii_uppercase() || ends_acronym);
        if letter.is_ascii_uppercase() && follows_word {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

/// `ERC20Transfer` is `erc20Transfer`, `NFTHolder` is `nftHolder`.
pub fn camel_case(name: &str) -> String {
    let mut camel = String::new();
    let mut starts_word = false;
    for letter in snake_case(name).chars() {
        if letter != '_' {
            camel.push(if starts_word { letter.to_ascii_uppercase() } else { letter });
        }
        starts_word = letter == '_' || letter.is_ascii_digit();
    }
    camel
}

/// The plural in Subsquid's API, which is not always the dictionary's: `gooses`.
pub fn plural(name: &str) -> String {
    const UNCHANGED: &str =
        "equipment information rice money species series fish sheep jeans police mice lice oxen";
    // An ending, how many letters to cut, and what to add. The first match wins.
    const WHOLE_WORDS: &[(&str, usize, &str)] =
        &[("ox", 0, "en"), ("mouse", 4, "ice"), ("louse", 4, "ice"), ("axis", 2, "es"), ("testis", 2, "es")];
    const ENDINGS: &[(&str, usize, &str)] = &[
        ("person", 5, "eople"),
        ("man", 2, "en"),
        ("child", 0, "ren"),
        ("people men children octopi viri ta ia", 0, ""),
        ("quiz", 0, "zes"),
        ("matrix matrex vertix vertex indix index", 2, "ices"),
        ("x ch ss sh bus alias status buffalo tomato", 0, "es"),
        ("quy", 1, "ies"),
        ("ay ey iy oy uy yy ffe", 0, "s"),
        ("y", 1, "ies"),
        ("fe", 2, "ves"),
        ("lf rf", 1, "ves"),
        ("sis", 2, "es"),
        ("tum ium", 2, "a"),
        ("octopus virus", 2, "i"),
        ("s", 0, ""),
    ];
    let lower = name.to_ascii_lowercase();
    if UNCHANGED.split(' ').any(|word| word == lower) {
        return name.to_owned();
    }
    let (cut, added) = (WHOLE_WORDS.iter().find(|(word, ..)| *word == lower))
        .or_else(|| ENDINGS.iter().find(|(endings, ..)| endings.split(' ').any(|end| lower.ends_with(end))))
        .map_or((0, "s"), |(_, cut, added)| (*cut, *added));
    format!("{}{added}", &name[..name.len() - cut])
}

/// The end of a message about an unknown name: the nearest known one, or nothing when none is close.
pub fn suggestion<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    close_suggestion(unknown, known, 0.5).unwrap_or_default()
}

/// A [`suggestion`], if a known name has this likeness, from 0 to 1. Case does not count.
pub fn close_suggestion<'a>(
    unknown: &str,
    known: impl IntoIterator<Item = &'a str>,
    least: f64,
) -> Option<String> {
    let unknown = unknown.to_lowercase();
    (known.into_iter())
        .map(|name| (strsim::normalized_damerau_levenshtein(&unknown, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness >= least)
        .max_by(|left, right| left.0.total_cmp(&right.0))
        .map(|(_, name)| format!("; did you mean `{name}`?"))
}
