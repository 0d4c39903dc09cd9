# Usage: awk -f generate.awk gpucoll.h api.txt gpucoll.f90.in >gpucoll.f90
# Fortran has no templates, so this fills the module's marked lines from the header's constants and the tables.
FNR == 1 { file++ }

# The names of the collectives would clash with the procedures', since Fortran ignores case. So they are strings.
file == 1 && /^typedef enum/ { wanted = $3 != "gpucoll_collective" }
file == 1 && !wanted && $1 ~ /^GPUCOLL_/ && $2 == "=" { collective(tolower(substr($1, 9)), $3 + 0) }
file == 1 && wanted && $1 ~ /^GPUCOLL_/ && $2 == "=" { constant($1, $3) }
file == 1 && $1 == "#define" && $3 ~ /^([0-9]+|\(-1\))$/ { constant($2, $3) }

file == 2 && /^\[/ { table = $1; next }
file == 2 && NF && !/^#/ {
    split($0, cell, / *\| */)
    if (table == "[types]") {
        types++
        type_name[types] = cell[1]; type_declaration[types] = cell[2]; type_code[types] = cell[3]
    } else if (table == "[procedures]") {
        procedure(cell[1], cell[2], cell[3], cell[4], cell[5], cell[6])
    } else {
        for (i = split(cell[1], words, " "); i > 0; i--) {
            declaration[table, words[i]] = named(cell[2], words[i])
            code[table, words[i]] = named(cell[3], words[i])
        }
    }
}

file == 3 { printf "%s", $1 ~ /^!@/ ? part[substr($1, 3)] : $0 "\n" }

function constant(name, value) {
    gsub(/[(),]/, "", value)
    add("constants", 1, "integer, parameter, public :: " name " = " value)
}

function collective(name, value) {
    add("collectives", 2, "if (name == '" name "') c%number = " value)
}

function name_of(word) {
    sub(/\..*/, "", word)
    return word
}

function named(text, word) {
    gsub(/@/, name_of(word), text)
    return text
}

function look_up(kind, word) {
    if (!((kind, word) in declaration)) {
        print FILENAME ":" FNR ": " word " is not in " kind >"/dev/stderr"
        exit 1
    }
    return declaration[kind, word]
}

function joined(list, item) {
    return list == "" ? item : list ", " item
}

# Add statements to a part, within Fortran's limit on a line's length.
function add(to, depth, statements,    indent, list, count, i, line) {
    indent = substr("                ", 1, 4 * depth)
    count = split(statements, list, "; ")
    for (i = 1; i <= count; i++) {
        for (line = indent list[i]; length(line) > 120; line = indent "    " substr(line, RLENGTH + 1)) {
            match(substr(line, 1, 118), /.*, /)
            part[to] = part[to] substr(line, 1, RLENGTH) "&\n"
        }
        part[to] = part[to] line "\n"
    }
}

# Declare the C function once, and return the statement that calls it.
function c_call(name, values,    words, count, i, names, passed, declared) {
    count = split(values, words, " ")
    for (i = 1; i <= count; i++) {
        declared = declared "; " look_up("[values]", words[i]) " :: " name_of(words[i])
        names = joined(names, name_of(words[i]))
        passed = joined(passed, code["[values]", words[i]])
    }
    if (!interfaced[name]++) {
        add("functions", 2, "integer(c_int) function c_" name "(" names ") bind(c, name='gpucoll_" name "')")
        add("functions", 3, "import" declared)
        add("functions", 2, "end function")
    }
    return "if (c%status == GPUCOLL_OK) c%status = c_" name "(" passed ")"
}

function procedure(names, arguments, values, before, after, only,    name, called, words, count, i, list, head, body) {
    if (sub(/\.\.\./, "comm.site stream request" (only == "" ? " datatype" : ""), arguments)) {
        before = (before == "" ? "" : before "; ") "call make_lasting(c)"
        after = "call c_comm_tie_copies(c%comm, c%request)"
    }
    sub(/\.\.\./, "comm stream request", values)
    split(names, name, " ")
    called = name[2] == "" ? name[1] : name[2]
    count = split(arguments (arguments ~ / stat / ? "" : " stat errmsg"), words, " ")
    for (i = 1; i <= count; i++) {
        list = joined(list, name_of(words[i]))
        head = head look_up("[arguments]", words[i]) "; "
        if (code["[arguments]", words[i]] != "")
            body = body code["[arguments]", words[i]] "; "
    }
    body = head "type(call_t), target :: c; " body (before == "" ? "" : before "; ") c_call(called, values) "; "
    body = body (after == "" ? "" : after "; ") "call finish(c, 'gpucoll_" name[1] "', stat, errmsg)"

    if (!rows[name[1]]++)
        add("generics", 1, "public :: gpucoll_" name[1])
    add("generics", 1, "interface gpucoll_" name[1])
    if (head !~ /TYPE/)
        specific(name[1] "_" rows[name[1]], list, body)
    for (i = 1; head ~ /TYPE/ && i <= types; i++)
        if (only == "" || index(" " only " ", " " type_name[i] " "))
            for_each_rank(name[1] "_" type_name[i], list, body, type_declaration[i], type_code[i])
    add("generics", 1, "end interface")
}

function for_each_rank(name, list, body, type, type_constant,    rank, colons, ranked) {
    if (body !~ /RANK/)
        specific(name, list, body, type, type_constant)
    for (rank = 0; body ~ /RANK/ && rank <= 7; rank++) {
        ranked = body
        gsub(/RANK/, rank ? "(" colons ")" : "", ranked)
        colons = joined(colons, ":")
        specific(name "_" rank, list, ranked, type, type_constant)
    }
}

function specific(name, list, body, type, type_constant) {
    gsub(/TYPE/, type, body)
    gsub(/CODE/, type_constant, body)
    add("generics", 2, "module procedure " name)
    add("procedures", 1, "subroutine " name "(" list ")")
    add("procedures", 2, body)
    add("procedures", 1, "end subroutine")
}
