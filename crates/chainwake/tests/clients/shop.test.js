// Arguments: the page and the node. The page's wallet is a viem account.

import assert from "node:assert/strict";
import { createTestClient, createWalletClient, http, parseEther } from "viem";
import { generatePrivateKey, privateKeyToAccount } from "viem/accounts";
import { foundry } from "viem/chains";
import { openOffline } from "./browser.js";

const [url, node] = process.argv.slice(2);
const account = privateKeyToAccount(generatePrivateKey());
const connection = { chain: foundry, transport: http(node) };
await createTestClient({ ...connection, mode: "anvil" }).setBalance({ address: account.address, value: parseEther("1") });
const wallet = createWalletClient({ ...connection, account });

let [payments, signings] = [0, 0];
const methods = {
  eth_requestAccounts: () => [account.address],
  eth_chainId: () => wallet.request({ method: "eth_chainId" }),
  eth_sendTransaction: ({ to, value, data }) => (payments++, wallet.sendTransaction({ to, value: BigInt(value), data })),
  eth_signTypedData_v4(_, typed) {
    if (signings++ === 0) throw new Error("The user said no.");
    return account.signTypedData(JSON.parse(typed));
  },
};

const { browser, page, elsewhere } = await openOffline(url);
await page.exposeFunction("askWallet", ({ method, params = [] }) => methods[method](...params));
await page.evaluate("window.ethereum = { request: askWallet }");
await page.getByLabel("Item").selectOption("Poster");
await page.getByLabel("Name").fill("A buyer");
await page.getByLabel("Email").fill("buyer@example.org");
await page.getByRole("button", { name: "Pay" }).click();
await page.getByText("The user said no.").waitFor();
await page.getByRole("button", { name: "Send my details again" }).click();
await page.getByText(/^Paid: item 2, order 0x/).waitFor();
assert.deepEqual([payments, elsewhere], [1, []]);
await browser.close();
