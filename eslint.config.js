import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

const folders = [
  'model',
  'workflows',
  'adapters',
  'activities',
  'worker',
  'starter',
  'controller',
  'daemon',
  'sandbox',
  'cli',
  'bench',
];

const outsideWorld = { regex: '^(node:|undici$|pino$)', message: 'This folder does no I/O.' };
const kubeClient = { regex: '^@kubernetes/', allowTypeImports: true, message: 'Import only its types here.' };
const temporal = { regex: '^@temporalio/', message: 'This folder does not know Temporal.' };
const onlyPartOf = (folder, part) => ({
  regex: `^(\\.\\./)+${folder}/(?!${part})`,
  message: `Of ${folder}/, only ${part} may be imported here.`,
});

/** Imports flow one way: each folder names those it may use. */
function layer(folder, allowed, ...patterns) {
  const banned = folders.filter((other) => other !== folder && !allowed.includes(other));
  const upward = {
    regex: `^(\\.\\./)+(${banned.join('|')})/`,
    message: `${folder}/ may import: ${allowed.join(', ') || 'no other folder'}.`,
  };
  return {
    files: [`${folder}/**/*.ts`],
    rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns: [upward, ...patterns] }] },
  };
}

export default defineConfig(
  { ignores: ['dist'] },
  js.configs.recommended,
  { files: ['**/*.ts'], extends: [tseslint.configs.recommended] },
  { files: ['**/*.js'], languageOptions: { globals: { process: 'readonly', console: 'readonly', URL: 'readonly' } } },
  {
    files: folders.map((folder) => `${folder}/**/*.ts`),
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      '@typescript-eslint/no-non-null-assertion': 'error',
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  layer('model', [], outsideWorld, kubeClient, temporal),
  layer('workflows', ['model', 'activities'], outsideWorld, kubeClient, {
    regex: '^(\\.\\./)+activities/',
    allowTypeImports: true,
    message: 'Workflows import only the types of activities.',
  }),
  layer('adapters', ['model']),
  layer('activities', ['model', 'adapters']),
  layer('worker', ['model', 'workflows', 'adapters', 'activities']),
  layer('starter', ['model', 'adapters', 'workflows'], onlyPartOf('workflows', 'messages')),
  layer('controller', ['model', 'adapters', 'workflows', 'starter'], onlyPartOf('workflows', 'messages')),
  layer('daemon', ['model', 'adapters'], temporal, onlyPartOf('adapters', 'kube/'), kubeClient),
  layer('sandbox', ['model', 'workflows', 'adapters', 'activities', 'worker', 'starter', 'controller', 'daemon']),
);
