
// For Verilator, which has no library of the ECP5's cells. They have no delays here.
`ifdef VERILATOR
module DELAYG #(parameter DEL_MODE = "", parameter DEL_VALUE = 0) (input A, output Z);
    assign Z = A;
endmodule

module ODDRX1F (input SCLK, D0, D1, output Q);
    reg first = 0, second = 0;
    always @(posedge SCLK) {first, second} <= {D0, D1};
    assign Q = SCLK ? first : second;
endmodule

module IDDRX1F (input SCLK, D, output reg Q0, Q1);
    reg first = 0, second = 0;
    always @(posedge SCLK) {first, Q0, Q1} <= {D, first, second};
    always @(negedge SCLK) second <= D;
endmodule

module FD1S3BX (input CK, D, PD, output reg Q = 1);
    always @(posedge CK or posedge PD) Q <= PD ? 1'b1 : D;
endmodule
`endif
