//! The programs that go together in a project, and those of their commands that publish.

pub struct Toolchain {
    pub name: &'static str,
    /// The names or endings of the files that show it, apart by spaces.
    signs: &'static str,
    /// Apart by spaces. One that ends in `*` is a folder of programs.
    programs: &'static str,
    /// Each of some programs, followed by each of some subcommands that are apart by commas.
    publishing: &'static [(&'static str, &'static str)],
}

const DEPLOYERS: &str = "vercel, netlify, wrangler deploy, wrangler pages deploy, firebase deploy, \
    gh-pages, surge, serverless deploy, cdk deploy, np, release-it, semantic-release, \
    changeset publish, lerna publish, vsce publish, jsr publish";

pub static ALL: [Toolchain; 12] = [
    Toolchain {
        name: "Node",
        signs: "package.json deno.json .js .mjs .jsx .ts .tsx",
        programs: "node npm npx pnpm yarn bun bunx deno corepack tsc tsx vitest jest mocha eslint \
                   prettier node_modules/.bin/*",
        publishing: &[
            (
                "npm pnpm yarn bun deno",
                "publish, unpublish, login, deploy, run deploy, run publish, run release",
            ),
            ("yarn", "npm publish"),
            ("npx", DEPLOYERS),
        ],
    },
    Toolchain {
        name: "Python",
        signs: "pyproject.toml requirements.txt setup.py Pipfile .py",
        programs: "python python3 pip pip3 uv uvx poetry pipenv pytest tox ruff mypy black source \
                   .venv/bin/* venv/bin/*",
        publishing: &[
            ("uv poetry", "publish, run twine"),
            ("python python3", "-m twine"),
            ("uvx", "twine"),
        ],
    },
    Toolchain {
        name: "Rust",
        signs: "Cargo.toml .rs",
        programs: "cargo rustc rustfmt target/*",
        publishing: &[("cargo", "publish, yank, owner, login, release")],
    },
    Toolchain {
        name: "Go",
        signs: "go.mod .go",
        programs: "go gofmt",
        publishing: &[],
    },
    Toolchain {
        name: "the JVM",
        signs: "pom.xml build.gradle build.gradle.kts .java .kt",
        programs: "java javac gradle mvn ./gradlew ./mvnw",
        publishing: &[("gradle mvn ./gradlew ./mvnw", "publish, deploy, release")],
    },
    Toolchain {
        name: ".NET",
        signs: ".csproj .sln .cs",
        programs: "dotnet",
        publishing: &[("dotnet", "nuget push")],
    },
    Toolchain {
        name: "Ruby",
        signs: "Gemfile .rb",
        programs: "ruby bundle gem rake rspec",
        publishing: &[("gem", "push"), ("rake", "release")],
    },
    Toolchain {
        name: "PHP",
        signs: "composer.json .php",
        programs: "php composer vendor/bin/*",
        publishing: &[],
    },
    Toolchain {
        name: "Elixir",
        signs: "mix.exs .ex",
        programs: "mix elixir",
        publishing: &[("mix", "hex.publish")],
    },
    Toolchain {
        name: "Swift",
        signs: ".swift",
        programs: "swift",
        publishing: &[],
    },
    Toolchain {
        name: "C and Zig",
        signs: "CMakeLists.txt .c .cpp .zig",
        programs: "cc gcc g++ clang cmake ctest zig",
        publishing: &[],
    },
    Toolchain {
        name: "make",
        signs: "Makefile justfile",
        programs: "make just",
        publishing: &[("make just", "publish, deploy, release")],
    },
];

impl Toolchain {
    pub fn is_shown_by(&self, file_name: &str) -> bool {
        self.signs.split(' ').any(|sign| file_name.ends_with(sign))
    }

    pub fn programs(&self) -> impl Iterator<Item = &'static str> {
        self.programs.split(' ')
    }

    pub fn publishing(&self) -> Vec<String> {
        let mut commands = Vec::new();
        for (programs, subcommands) in self.publishing {
            for program in programs.split(' ') {
                let each = subcommands.split(", ");
                commands.extend(each.map(|subcommand| format!("{program} {subcommand}")));
            }
        }
        commands
    }
}
