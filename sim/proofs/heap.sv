// Any SCORES scores of two bits are offered to a heap of BEST, which is then sorted. Entry r of the
// result must be one of them, with exactly r others above it. Ties go to the later score.
// Nothing stalls, and all must be over by the DEADLINE, so a search to that depth is complete.
module proof (input clk);
  localparam SCORES = `SCORES, BEST = `BEST, INDEX = $clog2(SCORES), BASE = $clog2(BEST + 1);
`ifdef COVER  // one example is enough, and far quicker to find
  wire [2*SCORES-1:0] scores = 1 << 2 * (SCORES - 1);
`else
  (* anyconst *) wire [2*SCORES-1:0] scores;
`endif
  reg started = 0;
  always @(posedge clk) started <= 1;

  reg [3:0] step = 0, rank = 0;  // OPEN, then the offers, then SORT
  wire commands_valid = started && step <= SCORES + 1, sorted_ready = 1;
  wire [1:0] op = step == 0 ? 1 : step <= SCORES ? 0 : 2, score = scores >> 2 * (step - 1);
  wire [BASE-1:0] base = 1, best = BEST;
  wire commands_ready, sorted_valid;
  wire [INDEX+2:0] sorted_payload;
  dut dut (.rst(!started), .commands_payload({{$clog2(SCORES + 1){1'b0}}, base, score, op}), .*);
  always @(posedge clk) if (started) begin
    step <= step + (commands_valid && commands_ready);
    rank <= rank + sorted_valid;
  end

  wire [INDEX-1:0] index = sorted_payload;
  reg [3:0] above;
  integer i;
  always @* begin
    above = 0;
    for (i = 0; i < SCORES; i = i + 1)
      above = above + ($signed({scores[2*i+:2], i[INDEX-1:0]}) > $signed(sorted_payload[INDEX+1:0]));
  end

  within_cycles #(`DEADLINE) deadline (clk, 1'b0, rank < BEST);
  always @* if (sorted_valid) begin
    assert (rank < BEST && index < SCORES && sorted_payload[INDEX+:2] == (scores >> 2 * index & 3));
    assert (above == rank && sorted_payload[INDEX+2] == (rank == BEST - 1));
    cover (rank == 0 && index == SCORES - 1);
  end
endmodule
