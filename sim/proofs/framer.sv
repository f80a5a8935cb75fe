// A beat is `last` exactly if its run ended before another beat came.
module proof (input clk, rst, push_valid, pop_ready, running, input [1:0] push_payload);
  initial assume (rst);
  wire push_ready, pop_valid, last, holding;
  wire [1:0] pop_payload, held;
  dut dut (.*);

  always @* if (push_valid) assume (running);
  reg ended = 0;  // since the latest beat went in
  always @(posedge clk) ended <= push_valid && push_ready ? 0 : ended || !running;

  handshake #(2, 0) push (clk, rst, push_valid, push_ready, push_payload);
  handshake #(3, 1) pop (clk, rst, pop_valid, pop_ready, {last, pop_payload});
  in_order #(2, 1) order (clk, rst, push_valid && push_ready, pop_valid && pop_ready, push_payload, pop_payload, held);
  always @* if (!rst) begin
    assert (holding == held);
    if (holding) assert (pop_valid == (ended || push_valid) && last == ended);
    cover (pop_valid && last && push_valid);
    cover (pop_valid && !last);
  end
endmodule
