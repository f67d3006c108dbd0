//! The argument that describes a simulated cluster.

use std::path::Path;

use rmpi_wasm::Cluster;

/// Takes a preset, settings, or a TOML file of them.
pub fn parse(text: &str) -> Result<Cluster, String> {
    let parsed = text.parse();
    if parsed.is_ok() || !text.ends_with(".toml") && !Path::new(text).is_file() {
        return parsed;
    }
    let file = std::fs::read_to_string(text).map_err(|error| format!("cannot read it: {error}"))?;
    let mut table: toml::Table = file.parse().map_err(|error| format!("{error}"))?;
    let plain = |key: &str, value: toml::Value| match value {
        toml::Value::String(text) if !text.contains([',', '=']) => Ok(text),
        toml::Value::Integer(number) => Ok(number.to_string()),
        _ => Err(format!("{key} must be a whole number, or a string such as \"50us\"")),
    };
    let preset = table.remove("preset").map_or(Ok("ethernet".into()), |it| plain("preset", it));
    let settings =
        table.into_iter().map(|(key, value)| Ok(format!("{key}={}", plain(&key, value)?)));
    [preset].into_iter().chain(settings).collect::<Result<Vec<_>, _>>()?.join(",").parse()
}
