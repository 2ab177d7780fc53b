"""What can be learnt of users' C from its tokens. Judging it is left to the compiler."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from ...codegen.op import DIVISION, TRANSCENDENTAL

LOOP_COST = 64 * TRANSCENDENTAL  # a guess, since the number of rounds is unknown

_NOT_CODE = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_TOKEN = re.compile(r"\.?\d[\w.]*|[\w$]+|[=!<>+\-*/%&|^]=|\S")
_NAME = re.compile(r"[^\W\d][\w$]*")
_KEYWORD = re.compile(
    r"struct|union|enum|void|bool|unsigned|(u?(char|short|int|long)|half|float|double)\d*"
    r"|static|extern|typedef|const|volatile|_*(inline|constant|global|kernel)_*|__(device|host|forceinline)__"
    r"|__attribute__|_Pragma|_Static_assert|_*(typeof|asm)_*"
)
_STATEMENTS = {"if", "for", "while", "switch", "return", "sizeof", "else"}
_JUMPS = {"return", "continue", "break", "goto"}
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


class Text:
    def __init__(self, text: str) -> None:
        code = _NOT_CODE.sub(" ", text.replace("\\\n", ""))
        self._directives = "\n".join(_DIRECTIVE.findall(code))
        self._tokens = _TOKEN.findall(_DIRECTIVE.sub("", code))
        self._all_tokens = _TOKEN.findall(code)
        self.names = set(filter(_NAME.fullmatch, self._all_tokens))
        self.macros = set(re.findall(r"#\s*(?:define|undef)\s+([\w$]+)", self._directives))

    def followed_by(self, token: str) -> list[str]:
        return [a for a, b in pairwise(self._all_tokens) if b == token and a in self.names]

    @cached_property
    def members(self) -> set[str]:
        return {b for a, b in pairwise(self._all_tokens) if a == "."}

    def _places(self) -> Iterator[tuple[int, str, str, str]]:
        """Each token's depth in brackets, with the token before it, itself and the one after it."""
        depth, padded = 0, [";", *self._tokens, ";"]
        for before, token, after in zip(padded, padded[1:], padded[2:], strict=False):
            yield depth, before, token, after
            depth += _DEPTH.get(token, 0)

    @cached_property
    def declared(self) -> set[str]:
        """The functions, types, constants and enumerators that the text declares, if it is a whole file."""
        found, in_value, in_enum = set(), False, False
        for depth, before, token, after in self._places():
            if depth == 0 and token in "=,;":
                in_value = token == "="
            in_enum = token == "enum" or (in_enum and token not in ";})")
            ends_declarator = after in "([{=,;" or after == "__attribute__"
            if (
                depth == 0 and not in_value and (ends_declarator or before in ("struct", "union", "enum"))
            ) or (in_enum and before in "{,"):
                found.add(token)
        return {name for name in found & self.names if not _KEYWORD.fullmatch(name)} - self.macros

    @cached_property
    def may_declare_more(self) -> bool:
        """Whether a macro or an included file could declare names that `declared` misses."""
        return bool(re.search(r"#\s*include", self._directives)) or any(
            depth == 0 and token in self.macros and before in ";}" and after == "("
            for depth, before, token, after in self._places()
        )

    def surely_sets(self, name: str) -> bool:
        """Whether these statements always assign to a variable before they read it."""
        places = self._places()
        for depth, before, token, after in () if self._directives else places:
            if token in _JUMPS:
                return False
            if token == name:
                if depth or before not in ";}" or after != "=":
                    return False
                return next((token for _, _, token, _ in places if token in (name, ";")), ";") == ";"
        return False

    @property
    def cost(self) -> int:
        calls = sum(name not in _STATEMENTS for name in self.followed_by("("))
        simple = sum(token in "+-*<>?&|^[" for token in self._all_tokens)
        divisions = sum(token in "/%" for token in self._all_tokens)
        has_loop = not self.names.isdisjoint(("for", "while", "goto"))
        return 1 + simple + DIVISION * divisions + TRANSCENDENTAL * calls + LOOP_COST * has_loop
