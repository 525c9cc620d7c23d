//! Tells from a project's files how it is served, and puts that in the settings as `app.serve`.

use std::path::Path;

use serde_json::Value;

use crate::checks::{find, reading};
use crate::config;
use crate::util::error::Result;
use crate::util::text::{self, regex};
use crate::util::{files, json};

/// Where an app is looked for, in this order.
const FOLDERS: [&str; 9] = [
    "", "frontend", "web", "client", "app", "site", "ui", "apps/web", "backend",
];

/// Gives settings that have no `[app]` one, if that can be told. Says what a person should know.
pub fn add_if_missing(root: &Path) -> Result<Option<String>> {
    let path = root.join(config::FILE_NAME);
    let Some(serve) = serve_command(root) else {
        return Ok(None);
    };
    let (mut text, encoding) = if path.exists() {
        files::read_encoded(&path)?
    } else {
        (String::new(), files::Encoding::Utf8)
    };
    // One that is commented out is somebody's choice too.
    if regex!(r"(?m)^[\s#]*(\[app\]|app\s*[.=])").is_match(&text) {
        return Ok(None);
    }

    let lines = format!(
        "\n[app]\n# Serves the pages that tasks are shown on, in their worktree.\nserve = {}\n",
        toml_edit::Value::from(&serve)
    );
    text += &lines.replace('\n', if text.contains("\r\n") { "\r\n" } else { "\n" });
    files::write(&path, &text, encoding)?;
    Ok(Some(format!(
        "set `app.serve` in {} to `{}`, so that pages are looked at",
        config::FILE_NAME,
        text::line(&serve)
    )))
}

fn serve_command(root: &Path) -> Option<String> {
    let finders: [fn(&Path, &Path) -> Option<String>; 3] =
        [of_framework, of_django, of_static_files];
    finders.iter().find_map(|find| {
        FOLDERS.iter().find_map(|folder| {
            let command = find(root, &root.join(folder))?;
            Some(if folder.is_empty() {
                command
            } else {
                format!("cd {folder} && {command}")
            })
        })
    })
}

/// Vite, SvelteKit, Next, Astro and Nuxt all take `--port`.
fn of_framework(root: &Path, folder: &Path) -> Option<String> {
    let package: Value = json::load_or_default(&folder.join("package.json"));
    let scripts = &package["scripts"];
    let name = ["dev", "start"]
        .into_iter()
        .find(|name| scripts[name].is_string())?;
    let script = scripts[name].as_str()?;
    let before = scripts[format!("pre{name}")].as_str().unwrap_or("true");

    let ends_in_server =
        regex!(r"(^|&& |=\S+ )(vite( dev| serve)?|(next|astro|nuxt|nuxi) dev|next)( +-[^&|;]*)?$")
            .is_match(script);
    let mut steps = script.split("&&").chain([before]);
    if !ends_in_server || steps.any(reading::is_harmful) {
        return None;
    }

    let has = |lockfile: &str| folder.join(lockfile).exists() || root.join(lockfile).exists();
    let managers = [
        ("pnpm-lock.yaml", "pnpm"),
        ("yarn.lock", "yarn"),
        ("bun.lock", "bun"),
        ("bun.lockb", "bun"),
    ];
    let manager = managers.into_iter().find(|(lockfile, _)| has(lockfile));
    let own_port = regex!(r" (--port|-p)[ =]\S+");
    Some(match manager {
        _ if own_port.is_match(script) => format!(
            "export PATH=\"$PWD/node_modules/.bin:$PATH\"; {}",
            own_port.replace(script, " --port {port}")
        ),
        Some((_, manager)) => format!("{manager} run {name} --port {{port}}"),
        None => format!("npm run {name} -- --port {{port}}"),
    })
}

fn of_django(root: &Path, folder: &Path) -> Option<String> {
    files::read(&folder.join("manage.py"))
        .ok()
        .filter(|text| text.contains("django"))?;
    let python = find::python_of(root, folder.strip_prefix(root).ok()?.to_str()?);
    Some(format!(
        "{python} manage.py runserver --noreload 127.0.0.1:{{port}}"
    ))
}

/// A page whose package has a script to build or serve it is no plain file.
fn of_static_files(_: &Path, folder: &Path) -> Option<String> {
    let package: Value = json::load_or_default(&folder.join("package.json"));
    let has_tool = ["dev", "start", "build"]
        .iter()
        .any(|name| package["scripts"][name].is_string());
    let place = [".", "public"]
        .into_iter()
        .find(|place| folder.join(place).join("index.html").is_file());
    let place = place.filter(|_| !has_tool)?;
    Some(format!(
        "python3 -m http.server {{port}} --bind 127.0.0.1 --directory {place}"
    ))
}
