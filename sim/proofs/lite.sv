// Each AXI4-Lite access makes one request of the engine, with its address and data, and gets one answer.
module proof (
  input clk, rst, busy, error, bus_reply_valid,
  input axi_awvalid, axi_wvalid, axi_bready, axi_arvalid, axi_rready,
  input [11:0] axi_awaddr, axi_araddr, input [3:0] axi_wstrb, input [31:0] axi_wdata, bus_reply_payload
);
  initial assume (rst);
  wire axi_awready, axi_wready, axi_bvalid, axi_arready, axi_rvalid, bus_request_valid;
  wire [1:0] axi_bresp, axi_rresp;
  wire [31:0] axi_rdata, page;
  wire [52:0] bus_request_payload;
  dut dut (.*);

  handshake #(12, 0) aw (clk, rst, axi_awvalid, axi_awready, axi_awaddr);
  handshake #(36, 0) w (clk, rst, axi_wvalid, axi_wready, {axi_wstrb, axi_wdata});
  handshake #(12, 0) ar (clk, rst, axi_arvalid, axi_arready, axi_araddr);
  handshake #(2, 1) b (clk, rst, axi_bvalid, axi_bready, axi_bresp);
  handshake #(34, 1) r (clk, rst, axi_rvalid, axi_rready, {axi_rresp, axi_rdata});

  wire writes = axi_awvalid && axi_awready, reads = axi_arvalid && axi_arready;
  reg writing = 0, reading = 0, asked = 0, due = 0, whole;
  reg [52:0] request;
  reg [31:0] reply;
  always @(posedge clk) begin
    due <= writes && &axi_wstrb || reads;
    if (writes) {writing, whole, request} <= {1'b1, &axi_wstrb, 11'h400, axi_awaddr[11:2], axi_wdata};
    if (reads) {reading, request[52:32]} <= {1'b1, 11'h000, axi_araddr[11:2]};
    if (bus_request_valid && !bus_request_payload[52]) asked <= 1;
    if (bus_reply_valid) {asked, reply} <= {1'b0, bus_reply_payload};
    if (axi_bvalid && axi_bready) writing <= 0;
    if (axi_rvalid && axi_rready) reading <= 0;
    if (rst) {writing, reading, asked, due} <= 0;
  end
  always @* if (bus_reply_valid) assume (asked);

  wire own = request[51:32] == 1 || request[51:33] == 32;  // CONTROL and the memory registers
  within_cycles #(2) service (clk, rst, (axi_awvalid && axi_wvalid || axi_arvalid) && !writing && !reading);
  always @* if (!rst) begin
    assert (writes == (axi_wvalid && axi_wready) && !(writes && reads));
    if (writes || reads) assert (!writing && !reading);
    assert (bus_request_valid == due);
    if (due) assert (bus_request_payload[52:32] == request[52:32]);
    if (due && request[52]) assert (bus_request_payload[31:0] == request[31:0]);
    assert (axi_bvalid == writing && axi_rvalid == (reading && !due && !asked));
    if (axi_bvalid) assert (axi_bresp == (whole ? 2'b00 : 2'b10));
    if (axi_rvalid && !own) assert (axi_rdata == reply);
    cover (axi_rvalid && axi_rdata == 32'h5a && axi_awvalid);
    cover (axi_bvalid && axi_bresp != 0);
    cover (page == 32'h5a);
  end
endmodule
