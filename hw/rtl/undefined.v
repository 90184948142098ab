// A techmap file. Verilog leaves these results undefined, and write_btor would give each some value.

// A part select that reaches beyond its vector.
(* techmap_celltype = "$shiftx" *)
module select_or_undefined (A, B, Y);
    parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1;
    input [A_WIDTH-1:0] A;
    input [B_WIDTH-1:0] B;
    output [Y_WIDTH-1:0] Y;
    wire [Y_WIDTH-1:0] bits, inside_bits;
    \$shift #(.A_SIGNED(0), .B_SIGNED(B_SIGNED), .A_WIDTH(A_WIDTH), .B_WIDTH(B_WIDTH), .Y_WIDTH(Y_WIDTH))
        of_bits (.A(A), .B(B), .Y(bits)), of_ones (.A({A_WIDTH{1'b1}}), .B(B), .Y(inside_bits));
    assign Y = bits | ~inside_bits & {Y_WIDTH{1'bx}};
endmodule

// A division by zero.
(* techmap_celltype = "$div $mod" *)
module divide_or_undefined (A, B, Y);
    parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1, _TECHMAP_CELLTYPE_ = "";
    input [A_WIDTH-1:0] A;
    input [B_WIDTH-1:0] B;
    output [Y_WIDTH-1:0] Y;
    wire [Y_WIDTH-1:0] result;
    if (_TECHMAP_CELLTYPE_ == "$div")
        \$div #(.A_SIGNED(A_SIGNED), .B_SIGNED(B_SIGNED), .A_WIDTH(A_WIDTH), .B_WIDTH(B_WIDTH), .Y_WIDTH(Y_WIDTH))
            quotient (.A(A), .B(B), .Y(result));
    else
        \$mod #(.A_SIGNED(A_SIGNED), .B_SIGNED(B_SIGNED), .A_WIDTH(A_WIDTH), .B_WIDTH(B_WIDTH), .Y_WIDTH(Y_WIDTH))
            remainder (.A(A), .B(B), .Y(result));
    assign Y = B == 0 ? {Y_WIDTH{1'bx}} : result;
endmodule

// A case that was declared parallel, and of which two items match.
(* techmap_celltype = "$pmux" *)
module choose_or_undefined (A, B, S, Y);
    parameter WIDTH = 1, S_WIDTH = 1;
    input [WIDTH-1:0] A;
    input [WIDTH*S_WIDTH-1:0] B;
    input [S_WIDTH-1:0] S;
    output [WIDTH-1:0] Y;
    wire [WIDTH-1:0] chosen;
    \$pmux #(.WIDTH(WIDTH), .S_WIDTH(S_WIDTH)) choice (.A(A), .B(B), .S(S), .Y(chosen));
    assign Y = (S & (S - 1'b1)) != 0 ? {WIDTH{1'bx}} : chosen;
endmodule
