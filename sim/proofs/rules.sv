// What the proofs share. Each starts in reset, and may be reset again at any time.

// The rule of a channel: what is offered stays, unchanged, until it is taken.
// With OURS it is asserted of the design; without, it is assumed of what surrounds it.
module handshake #(parameter BITS = 1, parameter OURS = 1) (
  input clk, rst, valid, ready, input [BITS-1:0] payload
);
  reg stalled = 0, was_reset = 0;
  reg [BITS-1:0] offered;
  always @(posedge clk) {stalled, was_reset, offered} <= {valid && !ready && !rst, rst, payload};
  wire kept = (!stalled || valid && payload == offered) && !(was_reset && valid);
  always @* if (OURS) assert (kept); else assume (kept);
endmodule

// Nothing is lost, repeated or reordered. The solver picks any one beat that goes in; the beat that
// comes out when all those before it have must equal it. `held` counts the beats in between.
module in_order #(parameter BITS = 1, parameter MOST = 2) (
  input clk, rst, enters, leaves, input [BITS-1:0] entering, leaving,
  output reg [$clog2(MOST+2)-1:0] held = 0
);
  (* anyseq *) wire pick;
  reg following = 0;
  reg [$clog2(MOST+2)-1:0] ahead;
  reg [BITS-1:0] followed;
  always @(posedge clk) begin
    held <= held + enters - leaves;
    if (following && leaves) {following, ahead} <= {ahead != 0, ahead - 1'b1};
    if (!following && enters && pick) {following, followed, ahead} <= {1'b1, entering, held - leaves};
    if (rst) {held, following} <= 0;
  end
  always @* if (!rst) begin
    assert (held <= MOST);
    if (leaves) assert (held != 0);
    if (leaves && following && ahead == 0) assert (leaving == followed);
    cover (leaves && following && ahead == 0 && held > (MOST > 1));
  end
endmodule

// Progress: `waiting` cannot stay high for more than CYCLES on end.
module within_cycles #(parameter CYCLES = 1) (input clk, rst, waiting);
  reg [$clog2(CYCLES+2)-1:0] waited = 0;
  always @(posedge clk) waited <= waiting && !rst ? waited + 1'b1 : 0;
  always @* assert (waited <= CYCLES);
endmodule
