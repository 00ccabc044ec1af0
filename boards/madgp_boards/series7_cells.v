
// For Verilator, which has no library of the 7 series' cells.
`ifdef VERILATOR
module FDPE #(parameter INIT = 1'b1) (input C, CE, D, PRE, output reg Q = INIT);
    always @(posedge C or posedge PRE) Q <= PRE ? 1'b1 : CE ? D : Q;
endmodule
`endif
