// What packages expect of any JavaScript engine, and QuickJS lacks.

import { fromHex, toHex } from "chainwake/json";

class TextEncoder {
  readonly encoding = "utf-8";

  encode(text = ""): Uint8Array {
    return fromHex($native.encodeText(String(text)));
  }
}

class TextDecoder {
  readonly encoding = "utf-8";

  constructor(label = "utf-8") {
    if (!/^utf-?8$/i.test(label)) throw new RangeError("only UTF-8 can be decoded");
  }

  decode(bytes: ArrayBuffer | ArrayBufferView = new ArrayBuffer(0)): string {
    const view = ArrayBuffer.isView(bytes)
      ? new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength)
      : new Uint8Array(bytes);
    return $native.decodeText(toHex(view)).replace(/^\ufeff/, "");
  }
}

export const globals = { TextEncoder, TextDecoder, self: globalThis, global: globalThis };
