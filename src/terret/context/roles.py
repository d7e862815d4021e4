"""What a file is for, and whether it may appear in a bundle, judged by its path and its first lines."""

import re
from typing import Literal

Role = Literal["source", "test", "example", "doc", "data", "fixture"]
Exclusion = Literal["secret", "generated", "binary", "too-large", "unreadable"]

GRAMMARS = {
    extension: grammar
    for grammar, extensions in {
        "python": "py pyi",
        "javascript": "js jsx mjs cjs",
        "typescript": "ts mts cts",
        "tsx": "tsx",
        "go": "go",
        "rust": "rs",
        "java": "java",
        "c": "c",
        "cpp": "h cc cpp cxx hh hpp hxx",
    }.items()
    for extension in extensions.split()
}
_OTHER_CODE = (
    "rb php cs fs kt kts scala swift m mm dart lua pl pm r jl ex exs erl hs ml clj zig nim sh bash zsh ps1 sql vue "
    "svelte astro css scss less proto graphql tf nix cmake groovy pyx cu sol el vim"
)
_CODE = {*GRAMMARS, *_OTHER_CODE.split()}
_DOCS = {"md", "mdx", "markdown", "rst", "adoc", "txt", "tex", "org"}
_BINARY = (
    "png jpg jpeg gif webp avif ico icns bmp tiff svg pdf woff woff2 ttf otf eot mp3 mp4 wav ogg webm mov zip gz tgz "
    "bz2 xz zst 7z tar jar whl so dylib dll exe o a class pyc wasm bin db sqlite sqlite3 parquet"
)
_BINARY_EXTENSIONS = set(_BINARY.split())

_SECRET_NAME = re.compile(
    r"\.env(?!.*\.(example|sample|template|dist)$)([._-].*)?|.*\.env|\.(envrc|netrc|npmrc|pypirc|pgpass|htpasswd)"
    r"|\.git-credentials|\.dev\.vars|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|kubeconfig"
    r"|.*\.(pem|key|p8|p12|pfx|jks|keystore|kdbx|ppk|tfvars|tfstate|tfstate\.backup)"
    r"|(.*[._-])?(secrets?|credentials?|service[_-]?account)([._-].*)?\.(json|ya?ml|toml|ini|cfg|conf|properties|txt)"
    r"|\.?(secrets?|credentials)"
)
_SECRET_FOLDER = re.compile(r"/\.(ssh|aws|gnupg|kube|secrets)/")
_GENERATED_NAME = re.compile(
    r".*\.(lock|lockb|map|snap|min\.js|min\.css|pb\.go|pb\.cc|pb\.h)|.*_pb2(_grpc)?\.pyi?|.*[._](generated|gen)\.\w+"
    r"|.*[.-]lock\.(json|yaml)|npm-shrinkwrap\.json|go(\.work)?\.sum"
)
_GENERATED_FOLDER = re.compile(
    r"/(node_modules|vendor|third_party|dist|__pycache__|__generated__|site-packages|\.venv|\.tox|\.next|\.terret)/"
)
_GENERATED_NOTICE = re.compile(
    r"^[ \t]*(#|//|/?\*|<!--|--|;|\"\"\").{0,120}?"
    r"(@generated\b|\bgenerated\b.{0,120}\bdo not (edit|modify)|\bdo not (edit|modify)\b.{0,120}\bgenerated\b"
    r"|\b(file|code) (is|was|has been) (auto-?|automatically )generated\b)",
    re.IGNORECASE | re.MULTILINE,
)
_MINIFIED_LINE = 500

_TEST_FOLDER = re.compile(r"/(tests?|testing|__tests?__|specs?|e2e|testdata|(__)?fixtures(__)?|__mocks__)/")
_TEST_NAME = re.compile(r"^tests?[_.-]|^conftest\.py$|[_.-](tests?|spec)\.\w+$|[a-z0-9]Tests?\.\w+$")
_EXAMPLE_FOLDER = re.compile(r"/(docs?|examples?|samples?|demos?|playground|bench(es|marks?)?)/")
_PACKAGE_PATH = re.compile(r"/src/main/.*")


def extension(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[2].lower() if "." in name else ""


def exclusion_by_path(path: str) -> Exclusion | None:
    folder, _, name = f"/{path.lower()}".rpartition("/")
    if _SECRET_NAME.fullmatch(name) or _SECRET_FOLDER.search(f"{folder}/"):
        return "secret"
    if _GENERATED_NAME.fullmatch(name) or _GENERATED_FOLDER.search(f"{folder}/"):
        return "generated"
    return "binary" if extension(name) in _BINARY_EXTENSIONS else None


def looks_generated(path: str, text: str) -> bool:
    if extension(path) in _DOCS:
        return False
    minified = extension(path) in _CODE and len(text) > 4 * _MINIFIED_LINE + _MINIFIED_LINE * text.count("\n")
    return minified or bool(_GENERATED_NOTICE.search(text, 0, 1000))


def role_of(path: str) -> Role:
    if (kind := extension(path)) not in _CODE:
        return "fixture" if _TEST_FOLDER.search(f"/{path}") else "doc" if kind in _DOCS else "data"
    # Below src/main, folders spell a Java package, such as com/example.
    folder, _, name = f"/{path}".rpartition("/")
    folder = _PACKAGE_PATH.sub("/", f"{folder}/")
    if _TEST_FOLDER.search(folder) or _TEST_NAME.search(name):
        return "test"
    return "example" if _EXAMPLE_FOLDER.search(folder) else "source"
