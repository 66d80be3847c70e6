// Reads {schema, documents} from standard input, and prints Ajv's complaints about each document.
import { readFileSync } from "node:fs";
import Ajv from "ajv";

const { schema, documents } = JSON.parse(readFileSync(0, "utf8"));
const ajv = new Ajv({ strict: true, allowUnionTypes: true });
const validate = ajv.compile(schema);
console.log(JSON.stringify(documents.map((document) => (validate(document) ? "" : ajv.errorsText(validate.errors)))));
