"""The table of operators, the one form of a formula, and its parser, printer and assembler."""
