// Yosys techmap rules that spell out every extension and truncation of an operand, so that no
// tool has to apply Verilog's rules for mixed widths, and no linter warns of them.
// An operand may have no bits, which is what `force_downto` allows for.

(* techmap_celltype = "$add $sub $and $or $xor $xnor $eq $ne $lt $le $gt $ge $shl $shr $sshl $sshr $shift" *)
module equal_operands (A, B, Y);
  parameter _TECHMAP_CELLTYPE_ = "";
  parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1;
  (* force_downto *) input [A_WIDTH-1:0] A;
  (* force_downto *) input [B_WIDTH-1:0] B;
  output [Y_WIDTH-1:0] Y;

  localparam T = _TECHMAP_CELLTYPE_;
  localparam SHIFT = T == "$shl" || T == "$shr" || T == "$sshl" || T == "$sshr" || T == "$shift";
  localparam COMPARE = T == "$eq" || T == "$ne" || T == "$lt" || T == "$le" || T == "$gt" || T == "$ge";
  localparam WIDER = A_WIDTH > B_WIDTH || SHIFT ? A_WIDTH : B_WIDTH;
  localparam WA = WIDER > Y_WIDTH || COMPARE ? WIDER : Y_WIDTH;
  localparam WB = !SHIFT ? WA : B_WIDTH ? B_WIDTH : 1;
  localparam WY = COMPARE ? 1 : WA;
  wire _TECHMAP_FAIL_ = A_WIDTH == WA && B_WIDTH == WB && Y_WIDTH == WY;

  wire [WA-1:0] a = {{WA{A_SIGNED ? A[A_WIDTH-1] : 1'b0}}, A};
  wire [WB-1:0] b = {{WB{B_SIGNED ? B[B_WIDTH-1] : 1'b0}}, B};
  wire [WY-1:0] y;
  assign Y = y;
  (* techmap_chtype = T *)
  _TECHMAP_PLACEHOLDER_ #(.A_SIGNED(A_SIGNED), .B_SIGNED(B_SIGNED), .A_WIDTH(WA), .B_WIDTH(WB), .Y_WIDTH(WY))
    _TECHMAP_REPLACE_ (.A(a), .B(b), .Y(y));
endmodule

(* techmap_celltype = "$not $neg" *)
module equal_operand (A, Y);
  parameter _TECHMAP_CELLTYPE_ = "";
  parameter A_SIGNED = 0, A_WIDTH = 1, Y_WIDTH = 1;
  (* force_downto *) input [A_WIDTH-1:0] A;
  output [Y_WIDTH-1:0] Y;
  wire _TECHMAP_FAIL_ = A_WIDTH == Y_WIDTH;

  wire [Y_WIDTH-1:0] a = {{Y_WIDTH{A_SIGNED ? A[A_WIDTH-1] : 1'b0}}, A};
  (* techmap_chtype = _TECHMAP_CELLTYPE_ *)
  _TECHMAP_PLACEHOLDER_ #(.A_SIGNED(0), .A_WIDTH(Y_WIDTH), .Y_WIDTH(Y_WIDTH)) _TECHMAP_REPLACE_ (.A(a), .Y(Y));
endmodule

// A product keeps its narrow operands, from which tools infer multipliers.
(* techmap_celltype = "$mul" *)
module whole_product (A, B, Y);
  parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1;
  (* force_downto *) input [A_WIDTH-1:0] A;
  (* force_downto *) input [B_WIDTH-1:0] B;
  output [Y_WIDTH-1:0] Y;
  localparam WY = A_WIDTH + B_WIDTH;
  wire _TECHMAP_FAIL_ = Y_WIDTH == WY;

  wire [WY-1:0] y;
  assign Y = {{Y_WIDTH{A_SIGNED ? y[WY-1] : 1'b0}}, y};
  \$mul #(.A_SIGNED(A_SIGNED), .B_SIGNED(B_SIGNED), .A_WIDTH(A_WIDTH), .B_WIDTH(B_WIDTH), .Y_WIDTH(WY))
    _TECHMAP_REPLACE_ (.A(A), .B(B), .Y(y));
endmodule

(* techmap_celltype = "$logic_not" *)
module is_zero (A, Y);
  parameter A_SIGNED = 0, A_WIDTH = 1, Y_WIDTH = 1;
  (* force_downto *) input [A_WIDTH-1:0] A;
  output [Y_WIDTH-1:0] Y;
  assign Y = A == {A_WIDTH{1'b0}};
endmodule
