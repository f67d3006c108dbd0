// Real numbers in list-directed output and under G0, with gfortran's digits and columns.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "flang-rt/runtime/emit-encoded.h"
#include "flang-rt/runtime/io-stmt.h"
#include "gfortran.h"

using namespace Fortran::runtime::io;

namespace {

constexpr int MAX_DIGITS = 40;

// Where a number is too large or too small for a plain decimal fraction: 1.50E+10, 1.500E+10 or 0.150E+11.
enum Scientific { ITEM, PART_OF_COMPLEX, G0 };

int default_digits(int kind) { return kind == 4 ? 9 : 17; }
int exponent_digits(int kind) { return kind == 4 ? 2 : 3; }
int item_width(int kind) { return default_digits(kind) + exponent_digits(kind) + 5; }

double read(int kind, const void *numbers, int index) {
    return kind == 4 ? static_cast<const float *>(numbers)[index] : static_cast<const double *>(numbers)[index];
}

struct Number {
    char text[MAX_DIGITS + 16];
    bool is_plain = false;

    Number(double value, int kind, int digits, Scientific style, const MutableModes &modes) {
        const char *sign = std::signbit(value) ? "-" : modes.editingFlags & signPlus ? "+" : "";
        if (!std::isfinite(value)) {
            std::snprintf(text, sizeof text, "%s%s", std::isnan(value) ? "" : sign, std::isnan(value) ? "NaN" : style == G0 ? "Inf" : "Infinity");
            return;
        }
        char rounded[sizeof text];
        auto round_to = [&](int decimals) {
            std::snprintf(rounded, sizeof rounded, "%#.*e", decimals, std::fabs(value));
            char *letter = std::strchr(rounded, 'e');
            *letter = 0;
            return std::atoi(letter + 1);
        };
        int exponent = round_to(digits - 1), width = exponent_digits(kind) + 1;
        is_plain = exponent >= -1 && exponent < digits;
        if (style == PART_OF_COMPLEX && !is_plain) exponent = round_to(digits);

        if (is_plain)
            std::snprintf(text, sizeof text, "%s%#.*f", sign, digits - 1 - exponent, std::fabs(value));
        else if (style == G0)
            std::snprintf(text, sizeof text, "%s0.%c%sE%+0*d", sign, rounded[0], rounded + 2, width, exponent + 1);
        else
            std::snprintf(text, sizeof text, "%s%sE%+0*d", sign, rounded, width, exponent);
        if (modes.editingFlags & decimalComma) *std::strchr(text, '.') = ',';
    }
};

bool emit_item(IoStatementState &io, const char *text, int width, int blanks_after) {
    int length = std::strlen(text), blanks_before = std::max(0, width - length - blanks_after);
    auto *list = io.get_if<ListDirectedStatementState<Direction::Output>>();
    // Under a format, a derived type's own output procedure may have a list-directed statement of another class.
    return (list ? list->EmitLeadingSpaceOrAdvance(io, width) : EmitAscii(io, " ", 1)) && EmitRepeated(io, ' ', blanks_before) &&
           EmitAscii(io, text, length) && EmitRepeated(io, ' ', blanks_after);
}

} // namespace

bool gfortran::Edits(const DataEdit &edit) {
    int digits = edit.digits.value_or(1);
    bool is_g0 = edit.descriptor == 'G' && edit.width == 0 && !edit.expoDigits && digits > 0 && digits <= MAX_DIGITS;
    return (is_g0 || edit.descriptor == DataEdit::ListDirected) && edit.modes.round == Fortran::decimal::RoundNearest;
}

bool gfortran::EditReal(IoStatementState &io, const DataEdit &edit, int kind, const void *address) {
    bool is_g0 = edit.descriptor == 'G';
    Number number(read(kind, address, 0), kind, edit.digits.value_or(default_digits(kind)), is_g0 ? G0 : ITEM, edit.modes);
    if (is_g0) return EmitAscii(io, number.text, std::strlen(number.text));
    // A plain number leaves the exponent's columns blank.
    return emit_item(io, number.text, item_width(kind), number.is_plain ? exponent_digits(kind) + 2 : 0);
}

bool gfortran::ListComplex(IoStatementState &io, int kind, const void *parts) {
    const MutableModes &modes = io.mutableModes();
    auto part = [&](int index) { return Number(read(kind, parts, index), kind, default_digits(kind), PART_OF_COMPLEX, modes); };
    char text[2 * sizeof(Number)];
    std::snprintf(text, sizeof text, "(%s%c%s)", part(0).text, static_cast<char>(modes.GetSeparatorChar()), part(1).text);
    return emit_item(io, text, 2 * item_width(kind) + 3, 0);
}
