"""A self-checking bench in plain Verilog for the accelerator's module, behind any of its links."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from madgp_boards.board import Board
from madgp_golden import wire
from madgp_hdl.design import Design
from madgp_hdl.uart import BYTE_BITS

_SENT, _LAST, _SESSION = (1 << 32 + bit for bit in range(3))


class Exchange(NamedTuple):
    """Packets, in which the bench fills in the session."""

    commands: list[bytes]
    replies: list[bytes]
    clocks: int


# Each link has the accelerator's instance, and the tasks put_word and get_word.
_HANDSHAKE = """\
    reg [31:0] in_word = 0;
    reg in_last = 0, in_valid = 0, out_ready = 0;
    wire [31:0] out_word;
    wire in_ready, out_last, out_valid;
{instance}
    always @(negedge clock)
        if (!reset && ^{{in_ready, out_valid}} === 1'bx) fail("a handshake is X");

    task offer(input [31:0] word, input last);
        begin
            {{in_word, in_last, in_valid}} <= {{word, last, 1'b1}};
            @(negedge clock) while (!in_ready) @(negedge clock);
            @(posedge clock) in_valid <= 0;
        end
    endtask

    task take(output [31:0] word, output last);
        begin
            out_ready <= 1;
            @(negedge clock) while (!out_valid) @(negedge clock);
            {{word, last}} = {{out_word, out_last}};
            @(posedge clock) out_ready <= 0;
        end
    endtask
"""

_AXI = """\
    task put_word(input [31:0] word, input last);
        offer(word, last);
    endtask

    task get_word(output [31:0] word, input last);
        reg ends;
        begin
            take(word, ends);
            if (ends !== last) fail("a packet has the wrong length");
        end
    endtask
"""

_CHECKED = """\
    reg [31:0] crc = ~0;
    task add_to_crc(input [31:0] word);
        integer i;
        for (i = 0; i < 32; i = i + 1) crc = crc >> 1 ^ (crc[0] ^ word[i] ? 32'hedb88320 : 0);
    endtask

    task put_word(input [31:0] word, input last);
        begin
            add_to_crc(word);
            offer(word, 0);
            if (last) offer(~crc, 1);
            if (last) crc = ~0;
        end
    endtask

    task get_word(output [31:0] word, input last);
        reg [31:0] check;
        reg ends;
        begin
            take(word, ends);
            add_to_crc(word);
            if (last) take(check, ends);
            if (ends !== last || last && check !== ~crc) fail("a packet has the wrong end");
            if (last) crc = ~0;
        end
    endtask
"""

_UART = """\
    localparam BIT = {bit_clocks}, FLAG = {flag}, ESCAPE = {escape}, MORE = {more};
    reg rx = 1, is_open = 0;
    wire tx;
    {name} accelerator (.clk(clock), .rst(reset), .rx(rx), .tx(tx), .busy());
    always @(negedge clock) if (!reset && tx === 1'bx) fail("tx is X");

    reg [7:0] heard [0:4095];
    reg [7:0] hearing;
    reg [11:0] head = 0, tail = 0;
    always @(negedge tx) if (!reset) begin
        repeat (BIT / 2) @(negedge clock);
        repeat (8) begin
            repeat (BIT) @(negedge clock);
            hearing = {{tx, hearing[7:1]}};
        end
        repeat (BIT) @(negedge clock);
        heard[head] = hearing;
        head = head + 1;
    end

    task put_byte(input [7:0] value);
        integer i;
        for (i = 0; i < 10; i = i + 1) begin
            rx <= {{1'b1, value, 1'b0}} >> i;
            repeat (BIT) @(posedge clock);
        end
    endtask

    task get_byte(output [7:0] value);
        begin
            while (head == tail) @(posedge clock);
            value = heard[tail];
            tail = tail + 1;
        end
    endtask

    task offer(input [31:0] word, input last);
        reg [7:0] value;
        integer i;
        begin
            if (!is_open) put_byte(MORE);
            if (!is_open) put_byte(FLAG);
            for (i = 0; i < 32; i = i + 8) begin
                value = word >> i;
                if (value == FLAG || value == ESCAPE || value == MORE) begin
                    put_byte(ESCAPE);
                    value = value ^ {escaped};
                end
                put_byte(value);
            end
            if (last) put_byte(FLAG);
            is_open = !last;
        end
    endtask

    task take(output [31:0] word, output last);
        reg [7:0] value;
        begin
            if (!is_open) get_byte(value);
            repeat (4) begin
                get_byte(value);
                if (value == ESCAPE) begin
                    get_byte(value);
                    value = value ^ {escaped};
                end
                word = {{value, word[31:8]}};
            end
            while (head == tail) @(posedge clock);
            last = heard[tail] == FLAG;
            if (last) get_byte(value);
            is_open = !last;
        end
    endtask
"""


def _link(board: Board) -> str:
    name = board.module
    if board.platform is None:
        instance = f"""\
    {name} accelerator (
        .aclk(clock), .aresetn(!reset),
        .s_axis_tdata(in_word), .s_axis_tlast(in_last),
        .s_axis_tvalid(in_valid), .s_axis_tready(in_ready),
        .m_axis_tdata(out_word), .m_axis_tlast(out_last),
        .m_axis_tvalid(out_valid), .m_axis_tready(out_ready)
    );"""
        return f"{_HANDSHAKE.format(instance=instance)}\n{_AXI}"
    if board.address:
        instance = f"""\
    {name} accelerator (
        .clk(clock), .rst(reset), .busy(), .rx_ip(32'h0a000001), .rx_port(16'd1),
        .rx_word(in_word), .rx_last(in_last), .rx_valid(in_valid), .rx_ready(in_ready),
        .tx_word(out_word), .tx_last(out_last), .tx_valid(out_valid), .tx_ready(out_ready),
        .tx_ip(), .tx_port(), .tx_bytes()
    );"""
        return f"{_HANDSHAKE.format(instance=instance)}\n{_CHECKED}"
    marks = {"flag": wire.FLAG, "escape": wire.ESCAPE, "more": wire.MORE, "escaped": wire.ESCAPED}
    return f"{_UART.format(name=name, bit_clocks=board.bit_clocks, **marks)}\n{_CHECKED}"


def _vectors(dialogue: Sequence[Exchange]) -> list[int]:
    vectors = []
    for commands, replies, _ in dialogue:
        for packets, flag, session in ((commands, _SENT, 1), (replies, 0, -wire.ENVELOPE_WORDS)):
            for packet in packets:
                words = np.frombuffer(packet, "<u4").astype(np.int64) | flag
                words[session] |= _SESSION
                words[-1] |= _LAST
                vectors += words.tolist()
    return vectors


def testbench(board: Board, design: Design, dialogue: Sequence[Exchange]) -> str:
    """The first exchange is HELLO."""
    name, vectors = board.module, _vectors(dialogue)
    is_serial = board.platform and not board.address
    word_clocks = 8 * BYTE_BITS * board.bit_clocks if is_serial else 8
    clocks = 2 * sum(each.clocks + 1000 for each in dialogue) + 2 * word_clocks * len(vectors)
    lines = "".join(f"        vectors[{i}] = 35'h{word:09x};\n" for i, word in enumerate(vectors))
    return f"""\
// Generated by madgp. Compares {design.cores} cores with the golden model, and prints PASS or FAIL.
//     iverilog -g2012 -s {name}_tb {name}_tb.v {name}.v && vvp a.out
`timescale 1ns / 1ps
module {name}_tb;
    reg clock = 0, reset = 1;
    always #5 clock = !clock;

    task fail(input [8 * 40 - 1:0] reason);
        begin
            $display("FAIL: %0s", reason);
            $fatal(1);
        end
    endtask

{_link(board)}
    // Above each word: that it is the session, that it ends its packet, and that it is sent.
    reg [34:0] vectors [0:{len(vectors) - 1}];
    reg [31:0] session = 0, wanted, found;
    reg is_session, is_last, is_sent, has_session = 0;
    integer place, compared = 0;
    initial begin
{lines}
        repeat (2) @(posedge clock);
        reset <= 0;
        for (place = 0; place < {len(vectors)}; place = place + 1) begin
            {{is_session, is_last, is_sent, wanted}} = vectors[place];
            if (is_session) wanted = session;
            if (is_sent) put_word(wanted, is_last);
            else begin
                get_word(found, is_last);
                if (is_session && !has_session) {{has_session, session}} = {{1'b1, found}};
                else if (found !== wanted) begin
                    $display("word %0d is %h, not %h", place, found, wanted);
                    fail("a reply is wrong");
                end
                compared = compared + 1;
            end
        end
        $display("PASS: %0d words", compared);
        $finish;
    end

    initial begin
        repeat ({clocks}) @(posedge clock);
        fail("a reply never came");
    end
endmodule
"""
