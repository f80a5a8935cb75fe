module proof (input clk, rst, push_valid, pop_ready, input [1:0] push_payload);
  initial assume (rst);
  wire push_ready, pop_valid;
  wire [1:0] pop_payload, held;
  dut dut (.*);

  handshake #(2, 0) push (clk, rst, push_valid, push_ready, push_payload);
  handshake #(2, 1) pop (clk, rst, pop_valid, pop_ready, pop_payload);
  in_order #(2, 2) order (clk, rst, push_valid && push_ready, pop_valid && pop_ready, push_payload, pop_payload, held);
  always @* if (!rst) assert (pop_valid == (held != 0) && push_ready == (held != 2));
endmodule
