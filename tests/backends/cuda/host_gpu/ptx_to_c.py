"""Rewrites PTX as C, one statement for each instruction. An unknown instruction is an error."""

import re

_BINARY = {"add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%"}
_BINARY |= {"and": "&", "or": "|", "xor": "^"}
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_TO_INTEGER = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_SPACES = ("local", "global", "shared")
_HEADER = r"(\.visible \.entry|\.func)\s+(?:\([^)]*\)\s*)?(\w+)\s*\(([^)]*)\)\s*([;{])"


def _name(operand):
    return operand.replace("%", "_").replace("$", "_").replace(".", "_")


def _read(operand, kind):
    if re.fullmatch(r"0[fd][0-9A-F]+", operand):
        return f"((Reg){{0x{operand[2:]}}}).{kind}"
    if re.fullmatch(r"-?\d+", operand):
        return f"({kind}){operand}ull"
    return f"{_name(operand)}.{kind}" if operand[0] == "%" else f"(u64){operand}"


def _write(operand, kind, value):
    return f"{_name(operand)}.{kind if kind[0] == 'f' else 'u64'} = ({kind})({value});"


def _items(operand):
    return operand.strip("{}").split(", ")


def _place(operand, parts, kind, count, use):
    base, _, offset = operand.strip("[]").partition("+")
    if "param" in parts:
        assert offset in ("", "0")
        return f"(({kind}*)&{base})"
    space = "|".join(each.upper() for each in [s for s in _SPACES if s in parts] or _SPACES)
    address = f"{_read(base, 'u64')} + {offset or 0}"
    return f"(({kind}*)checked({address}, {count} * sizeof({kind}), {space}, {use}, __LINE__))"


def _converted(parts, source):
    to, origin = parts[-2:]
    value = _read(source, origin)
    if parts[0] in _TO_INTEGER:
        value = f"{_TO_INTEGER[parts[0]]}({value})"
    else:
        assert parts[:-2] in ([], ["rn"])
    return f"saturated_{to}({value})" if origin[0] == "f" != to[0] else value


def _value(op, parts, kind, sources):
    a, b, c, d = [*(_read(source, kind) for source in sources), "", "", ""][:4]
    bits, modes = f"(8 * sizeof({kind}))", parts[:-1]
    match op, modes:
        case ("mov", []) | ("cvta", _):
            return a
        case _, [] | ["rn"] | ["lo"] if op in _BINARY:
            return f"{a} {_BINARY[op]} {b}"
        case "mul", ["hi"]:
            return f"(__int128){a} * {b} >> {bits}"
        case "mad", ["lo"]:
            return f"{a} * {b} + {c}"
        case "neg", []:
            return f"-{a}"
        case "not", []:
            return f"!{a}" if kind == "pred" else f"~{a}"
        case "abs", []:
            return f"fabs({a})" if kind[0] == "f" else f"llabs({a})"
        case "min" | "max", []:
            relation = "<" if op == "min" else ">"
            return f"f{op}({a}, {b})" if kind[0] == "f" else f"{a} {relation} {b} ? {a} : {b}"
        case "sqrt", ["rn"]:
            return f"sqrt({a})"
        case "rcp", ["rn"]:
            return f"1 / {a}"
        case "selp", []:
            return f"{_read(sources[2], 'pred')} ? {a} : {b}"
        case "shl" | "shr", []:
            by, shift = _read(sources[1], "u32"), "<<" if op == "shl" else ">>"
            return f"{by} < {bits} ? {a} {shift} {by} : {a} {shift} ({bits} - 1) {shift} 1"
        case "bfi", []:
            return f"inserted({a}, {b}, (u8){c}, (u8){d})"
    raise NotImplementedError(".".join([op, *parts]))


def _instruction(opcode, operands):
    op, *parts = (re.sub(r"^b(?=\d)", "u", part) for part in opcode.split("."))
    kind, (first, *rest) = parts[-1] if parts else "", operands or [""]
    match op:
        case "ret":
            return "return func_retval0;"
        case "bra":
            return f"goto {_name(first)};"
        case "call":
            *result, function, arguments = operands
            return "".join(f"{name} = " for name in result) + f"{function}{arguments};"
        case "ld":
            place = _place(rest[0], parts, kind, len(_items(first)), "READ")
            loads = (_write(to, kind, f"at[{k}]") for k, to in enumerate(_items(first)))
            return f"{{ {kind}* at = {place}; {' '.join(loads)} }}"
        case "st":
            place = _place(first, parts, kind, len(_items(rest[0])), "WRITE")
            stores = (f"at[{k}] = {_read(x, kind)};" for k, x in enumerate(_items(rest[0])))
            return f"{{ {kind}* at = {place}; {' '.join(stores)} }}"
        case "atom":
            a = _read(rest[1], kind)
            new = {
                "add": f"old + {a}",
                "min": f"old < {a} ? old : {a}",
                "max": f"old > {a} ? old : {a}",
            }
            place = _place(rest[0], parts, kind, 1, "ATOMIC")
            change = f"{kind}* at = {place}, old = *at; *at = {new[parts[-2]]};"
            return f"{{ {change} {_write(first, kind, 'old')} }}"
        case "bar" if parts == ["warp", "sync"]:
            return f"wait_for(WARP_BARRIER, {_read(first, 'u32')}, __LINE__);"
        case "bar" | "barrier" if parts[0] == "sync" and operands == ["0"]:
            return "wait_for(BLOCK_BARRIER, ~0u, __LINE__);"
        case "shfl":
            value, source, *limits = (_read(each, "u32") for each in rest)
            source = {"bfly": f"(lane - lanes) % WARP ^ {source}", "idx": source}[parts[1]]
            given = ", ".join([value, source, *limits])
            return _write(first.partition("|")[0], kind, f"shuffled({given}, __LINE__)")
        case "setp":
            (relation, _), (a, b) = parts, (_read(source, kind) for source in rest)
            holds = f"{a} {_RELATIONS[relation[:2]]} {b}"
            if kind[0] == "f":
                holds = f"isunordered({a}, {b}) ? {int(relation[2:] == 'u')} : {holds}"
            return _write(first, "pred", holds)
        case "cvt":
            return _write(first, parts[-2], _converted(parts, rest[0]))
        case "mul" if parts[0] == "wide":
            wide = kind[0] + "64"
            return _write(first, wide, f"({wide}){_read(rest[0], kind)} * {_read(rest[1], kind)}")
        case "mov" if first[0] == "{":
            low, high, value = *_items(first), _read(rest[0], "u64")
            return _write(low, "u32", value) + _write(high, "u32", f"{value} >> 32")
        case "mov" if rest[0][0] == "{":
            low, high = (_read(half, "u32") for half in _items(rest[0]))
            return _write(first, "u64", f"(u64){high} << 32 | {low}")
    return _write(first, kind, _value(op, parts, kind, rest))


def _statement(match):
    text = " ".join(match[1].split())
    if found := re.fullmatch(r"\.reg \.\w+ (\S+?)(?:<(\d+)>)?", text):
        numbers = range(int(found[2])) if found[2] else [""]
        return f"Reg {', '.join(f'{_name(found[1])}{number}' for number in numbers)};"
    if found := re.fullmatch(r"\.param \.\w+ (\w+)", text):
        return f"Reg {found[1]};"
    if found := re.fullmatch(r"\.local \.align (\d+) \.b8 (.*)", text):
        return f"_Alignas({found[1]}) u8 {found[2]};"
    if text.startswith(".pragma"):
        return ""
    negation, guard, opcode, rest = re.fullmatch(r"(?:@(!?)(\S+) )?(\S+) ?(.*)", text).groups()
    action = _instruction(opcode, re.findall(r"\{.*?\}|\(.*?\)|[^, ]+", rest))
    return f"if ({negation}{_read(guard, 'pred')}) {{ {action} }}" if guard else action


def to_c(ptx):
    """Defines `WORDS`, `TABLES` and `ENTRY` for `machine.c`."""
    ptx = re.sub(r"//.*|\.maxnreg \d+", "", ptx)
    tables = re.findall(r"^\.global \.align (\d+) \.b8 (\w+)(.*;)", ptx, re.MULTILINE)
    lines = [f"static const _Alignas({align}) u8 {name}{rest}" for align, name, rest in tables]
    lines.append("#define TABLES " + "".join(f"{{(u64){t[1]}, sizeof {t[1]}}}, " for t in tables))
    for name in re.findall(r"^\.extern \.shared \.align \d+ \.b8 (\w+)\[\];", ptx, re.MULTILINE):
        lines.append(f"#define {name} shared_memory")
    _, *pieces = re.split(_HEADER, ptx)
    for kind, name, parameters, opening, body in zip(*[iter(pieces)] * 5, strict=True):
        names = re.findall(r"\.param \.\w+ (\w+)", parameters)
        lines.append(f"static Reg {name}({', '.join(f'Reg {each}' for each in names)}){opening}")
        if opening == "{":
            body = re.sub(r"(?m)^\s*([.@a-z][^;]*);", _statement, body[: body.rindex("\n}")])
            lines += ["Reg func_retval0;", re.sub(r"\$(\w+):", r"\n_\1:;", body), "}"]
        if kind != ".func":
            words = ", ".join(f"words[{k}]" for k in range(len(names)))
            lines += [f"#define WORDS {len(names)}", f"#define ENTRY(words) {name}({words})"]
    return "\n".join(lines).replace(";", ";\n")
