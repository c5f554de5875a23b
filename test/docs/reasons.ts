// This file finds the reasons in the source. A reason reaches its condition by many routes, so the search
// does not follow them. It takes every CamelCase string for a reason, unless it knows better.
import ts from "typescript";
import { errorCauses, otherWords } from "./other-words.ts";

/** The X that stands for a filled-in part must begin a word, so `${seconds}s` does not count. */
const camelCase = /^(?!X[a-z])[A-Z][A-Za-z0-9]*[a-z][A-Za-z0-9]*$/;

/** Values of these fields and variables are kinds, column names, condition types and the like. */
const otherFields =
  /^(kind|name|type|status|state|action|operation|operator|default|waitingFor|propagationPolicy|lifecycleState)$/;
/** The first argument of these functions is a condition's type or the reason of an HTTP error. */
const otherFirstArguments = /^(ApiError|findCondition|trueCondition|falseCondition|progressingCondition)$/;

/** Returns the node that receives the value, looking through the expressions that only pass it on. */
function findReceiver(node) {
  const { parent } = node;
  const passesOn =
    ts.isConditionalExpression(parent) ||
    ts.isAsExpression(parent) ||
    ts.isParenthesizedExpression(parent) ||
    ts.isArrayLiteralExpression(parent) ||
    (ts.isBinaryExpression(parent) && ["??", "||", "&&"].includes(parent.operatorToken.getText()));
  return passesOn ? findReceiver(parent) : { value: node, receiver: parent };
}

/** Says whether the place of a string makes it a reason or rules that out. Most places do neither. */
function judgePlace(node) {
  const { value, receiver } = findReceiver(node);
  if (ts.isPropertyAssignment(receiver) || ts.isVariableDeclaration(receiver)) {
    const name = receiver.name.getText();
    if (/reason$/i.test(name)) return true;
    if (otherFields.test(name)) return false;
  }
  if (ts.isCallExpression(receiver) || ts.isNewExpression(receiver)) {
    const callee = receiver.expression.getText();
    const isFirst = receiver.arguments?.[0] === value;
    if (callee === "ReasonError" && isFirst) return true;
    if (callee === "choice" || (isFirst && otherFirstArguments.test(callee))) return false;
  }
  const isOnlyCompared =
    ts.isLiteralTypeNode(receiver) ||
    ts.isCaseClause(receiver) ||
    (ts.isPropertyAccessExpression(receiver) && receiver.name.text === "includes") ||
    (ts.isBinaryExpression(receiver) && ["===", "!=="].includes(receiver.operatorToken.getText()));
  return isOnlyCompared ? false : undefined;
}

/** Returns the text of a string. One that is put together, such as `${step}Failed`, has an X for each part. */
function readString(node) {
  if (ts.isStringLiteralLike(node)) return node.text;
  if (!ts.isTemplateExpression(node)) return "";
  return [node.head, ...node.templateSpans.map(({ literal }) => literal)].map(({ text }) => text).join("X");
}

export function findReasons(text) {
  const reasons = new Set();
  const visit = (node) => {
    const word = readString(node);
    if (camelCase.test(word) && (judgePlace(node) ?? !otherWords.has(word))) reasons.add(word);
    ts.forEachChild(node, visit);
  };
  visit(ts.createSourceFile("source.ts", text, ts.ScriptTarget.Latest, true));
  return [...reasons].filter((reason) => !errorCauses.test(reason));
}
