import '../../cli/main.ts';
